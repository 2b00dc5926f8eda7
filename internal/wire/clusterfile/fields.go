package clusterfile

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/base/spelling"
)

// fieldsOf returns a struct's fields, and those of the structs inlined in it, by their names in JSON.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			for name, inner := range fieldsOf(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				fields[name] = inner
			}
		case name != "" && name != "-":
			fields[name] = field
		}
	}
	return fields
}

// suggest returns a hint about what an unknown field of t, at path, was likely meant to be.
func suggest(name, path string, t reflect.Type) string {
	fields := fieldsOf(t)
	names := slices.Sorted(maps.Keys(fields))
	if near := spelling.Nearest(name, names); near != "" {
		return "did you mean " + near + "?"
	}
	// The most common mistake is a field that is indented too little.
	for _, parent := range names {
		if inner := fields[parent].Type; inner.Kind() == reflect.Struct && parent != "status" {
			if _, ok := fieldsOf(inner)[name]; ok {
				return "did you mean " + join(join(path, parent), name) + "?"
			}
		}
	}
	return "the fields here are " + strings.Join(names, ", ")
}
