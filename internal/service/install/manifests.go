// Package install renders, applies and removes the objects of an installation. It shares its templates with the Helm chart.
package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/distribution/reference"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/charts"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/installation"
)

const (
	// installedLabel is "true" on every object that is rendered here. The chart's guard.yaml protects those objects from deletion.
	installedLabel = "wetdock.io/installed"
	// policyFinalizer keeps an admission policy in force until Uninstall removes it.
	policyFinalizer = "wetdock.io/uninstall"
)

// Install returns all objects of an installation, in the order in which to apply them.
func Install(v Values) ([]*unstructured.Unstructured, error) {
	return assemble(v, "", "keeper", "edge", "service-rights", "store", "service", "frontdoor")
}

func assemble(v Values, outside string, parts ...string) ([]*unstructured.Unstructured, error) {
	if err := v.Check(); err != nil {
		return nil, err
	}
	v.EdgeImage = cmp.Or(v.EdgeImage, edgeImageFor(v.Image))
	first, err := render(v, "guard", "namespaces")
	if err != nil {
		return nil, err
	}
	definitions, err := Definitions()
	if err != nil {
		return nil, err
	}
	rest, err := render(v, parts...)
	return slices.Concat(first, definitions, Policies(outside), rest), err
}

// edgeImageFor derives the edge's image name as a release does. It returns "" for an image that is given only by its digest.
func edgeImageFor(image string) string {
	ref, _ := reference.Parse(image)
	if tagged, ok := ref.(reference.NamedTagged); ok {
		return tagged.Name() + "-edge:" + tagged.Tag()
	}
	return ""
}

// Definitions returns the CRDs. make generate copies them and Policies into the chart.
func Definitions() (all []*unstructured.Unstructured, _ error) {
	files, err := fs.Glob(v1.CRDs, "crds/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, name := range files {
		text, err := v1.CRDs.ReadFile(name)
		if err != nil {
			return nil, err
		}
		objects, err := parse(string(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, objects...)
	}
	return markInstalled(all), nil
}

// Policies returns the roles and admission policies for projects and users.
func Policies(outside string) []*unstructured.Unstructured {
	return markInstalled(rbac.Installation(outside))
}

func markInstalled(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	for _, o := range objects {
		o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{installation.NameLabel: installation.Name, installedLabel: "true"}))
		if o.GroupVersionKind().Group == admissionv1.GroupName {
			o.SetFinalizers([]string{policyFinalizer})
		}
	}
	return objects
}

// render executes some of the chart's templates as Helm would.
func render(v Values, names ...string) (all []*unstructured.Unstructured, _ error) {
	toJSON := func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	}
	templates, err := template.New("").Option("missingkey=error").Funcs(template.FuncMap{"toJson": toJSON, "quote": strconv.Quote}).
		ParseFS(charts.Wetdock, "wetdock/templates/*")
	if err != nil {
		return nil, err
	}
	var values map[string]any // keyed as in values.yaml
	if text, err := json.Marshal(v); err != nil {
		return nil, err
	} else if err := json.Unmarshal(text, &values); err != nil {
		return nil, err
	}
	data := map[string]any{"Values": values, "Chart": map[string]string{"AppVersion": version.String()}}
	for _, name := range names {
		var text strings.Builder
		if err := templates.ExecuteTemplate(&text, name+".yaml", data); err != nil {
			return nil, err
		}
		objects, err := parse(text.String())
		if err != nil {
			return nil, fmt.Errorf("%s.yaml: %w", name, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func parse(text string) (all []*unstructured.Unstructured, _ error) {
	for document := range strings.SplitSeq(text, "\n---\n") {
		o := &unstructured.Unstructured{}
		if err := yaml.UnmarshalStrict([]byte(document), o); err != nil {
			return nil, err
		}
		all = append(all, o)
	}
	return all, nil
}

// Write prints objects as YAML.
func Write(w io.Writer, objects []*unstructured.Unstructured) error {
	var all bytes.Buffer
	for _, o := range objects {
		text, err := yaml.Marshal(o)
		if err != nil {
			return err
		}
		all.WriteString("---\n")
		all.Write(text)
	}
	_, err := all.WriteTo(w)
	return err
}
