package httpapi

import (
	"cmp"
	"slices"
	"strings"
)

// PickComponent finds a component's name among the choices, of which the first is the default. It
// ignores letter case, and accepts "apiserver" for "kube-apiserver".
func PickComponent(name string, choices []string) (string, bool) {
	name = cmp.Or(strings.ToLower(name), choices[0])
	i := slices.IndexFunc(choices, func(choice string) bool { return choice == name || choice == "kube-"+name })
	if i < 0 {
		return "", false
	}
	return choices[i], true
}
