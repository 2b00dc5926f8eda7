//go:build linux

package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// form holds the submitted values and their errors.
type form struct {
	url.Values
	// Errors are keyed by field. Problem is an error that belongs to no single field.
	Errors  map[string]string
	Problem string
}

// Get trims the whitespace that pasting adds.
func (f *form) Get(name string) string { return strings.TrimSpace(f.Values.Get(name)) }

// Failed reports whether the form has any error.
func (f *form) Failed() bool { return len(f.Errors) > 0 || f.Problem != "" }

// setError keeps only the first error of a field.
func (f *form) setError(name, why string) {
	if f.Errors == nil {
		f.Errors = map[string]string{}
	}
	if f.Errors[name] == "" {
		f.Errors[name] = why
	}
}

// setDefault fills in a field that was not sent.
func (f *form) setDefault(name string, value any) {
	if !f.Has(name) {
		f.Set(name, fmt.Sprint(value))
	}
}

func (f *form) number(name, label string, limit int) int32 {
	n, err := strconv.Atoi(f.Get(name))
	if err != nil || n < 0 || n > limit {
		f.setError(name, fmt.Sprintf("%s must be a whole number from 0 to %d.", label, limit))
		return 0
	}
	return int32(n)
}

// confirm requires the user to type the name of what will be destroyed.
func (f *form) confirm(name string) {
	if !strings.EqualFold(f.Get("confirm"), name) {
		f.setError("confirm", "Type the name, "+name+", to confirm.")
	}
}

// field is one input, as a template renders it.
type field struct{ Name, Label, Hint, Value, Error string }

// Field describes an input.
func (f *form) Field(name, label, hint string) field {
	return field{Name: name, Label: label, Hint: hint, Value: f.Values.Get(name), Error: f.Errors[name]}
}

// input maps a form's field to a field of an object.
type input struct{ path, name, label string }

// addFormError shows an error beside the inputs that it concerns, or else above the form. It returns the response's status.
func (v *pageView) addFormError(err error, inputs ...input) int {
	if err == nil {
		return http.StatusUnprocessableEntity
	}
	refusal := v.userError(err)
	status, ok := errors.AsType[*apierrors.StatusError](err)
	for _, in := range inputs {
		if why, named := strings.CutPrefix(refusal.Message, in.path); named {
			v.Form.setError(in.name, in.label+why)
		}
		if !ok || status.ErrStatus.Details == nil {
			continue
		}
		for _, cause := range status.ErrStatus.Details.Causes {
			if strings.HasPrefix(cause.Field, in.path) {
				v.Form.setError(in.name, in.label+" "+withoutPreamble(cause.Message)+".")
			}
		}
	}
	if !v.Form.Failed() {
		v.Form.Problem = refusal.Message
	}
	return refusal.Status
}

// withoutPreamble removes the text that the management API puts before the cause.
func withoutPreamble(message string) string {
	return regexp.MustCompile(`^(?s:.*denied (the )?request: |Invalid value: ("[^"]*": |\[[^\]]*\]: )?)`).ReplaceAllString(message, "")
}
