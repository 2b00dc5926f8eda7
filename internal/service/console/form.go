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

// form is what was typed, and what is wrong with it.
type form struct {
	url.Values
	// Errors are by field. Problem is about no single one.
	Errors  map[string]string
	Problem string
}

// Get leaves out the space that comes with pasting.
func (f *form) Get(name string) string { return strings.TrimSpace(f.Values.Get(name)) }

// Failed tells whether anything is wrong.
func (f *form) Failed() bool { return len(f.Errors) > 0 || f.Problem != "" }

// wrong keeps the first complaint about a field.
func (f *form) wrong(name, why string) {
	if f.Errors == nil {
		f.Errors = map[string]string{}
	}
	if f.Errors[name] == "" {
		f.Errors[name] = why
	}
}

// suggest fills in a field that was not sent.
func (f *form) suggest(name string, value any) {
	if !f.Has(name) {
		f.Set(name, fmt.Sprint(value))
	}
}

func (f *form) number(name, label string, most int) int32 {
	n, err := strconv.Atoi(f.Get(name))
	if err != nil || n < 0 || n > most {
		f.wrong(name, fmt.Sprintf("%s must be a whole number from 0 to %d.", label, most))
		return 0
	}
	return int32(n)
}

// confirm wants the name of what will be destroyed to be typed.
func (f *form) confirm(name string) {
	if !strings.EqualFold(f.Get("confirm"), name) {
		f.wrong("confirm", "Type the name, "+name+", to confirm.")
	}
}

// field is one input, as a template draws it.
type field struct{ Name, Label, Hint, Value, Error string }

// Field describes an input.
func (f *form) Field(name, label, hint string) field {
	return field{Name: name, Label: label, Hint: hint, Value: f.Values.Get(name), Error: f.Errors[name]}
}

// input ties a form's field to a field of an object.
type input struct{ path, name, label string }

// blame puts a refusal beside the inputs that it is about, or else above the form. It returns the status to answer with.
func (v *visit) blame(err error, inputs ...input) int {
	if err == nil {
		return http.StatusUnprocessableEntity
	}
	refusal := v.refusalOf(err)
	status, ok := errors.AsType[*apierrors.StatusError](err)
	for _, in := range inputs {
		if why, named := strings.CutPrefix(refusal.Message, in.path); named {
			v.Form.wrong(in.name, in.label+why)
		}
		if !ok || status.ErrStatus.Details == nil {
			continue
		}
		for _, cause := range status.ErrStatus.Details.Causes {
			if strings.HasPrefix(cause.Field, in.path) {
				v.Form.wrong(in.name, in.label+" "+withoutPreamble(cause.Message)+".")
			}
		}
	}
	if !v.Form.Failed() {
		v.Form.Problem = refusal.Message
	}
	return refusal.Status
}

// withoutPreamble drops what the management API says before the cause.
func withoutPreamble(message string) string {
	return regexp.MustCompile(`^(?s:.*denied (the )?request: |Invalid value: ("[^"]*": |\[[^\]]*\]: )?)`).ReplaceAllString(message, "")
}
