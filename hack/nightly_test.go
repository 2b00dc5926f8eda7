//go:build linux

package hack

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheNightlyWorkflowRunsEveryLongSuite(t *testing.T) {
	makefile, err := os.ReadFile("../Makefile")
	if err != nil {
		t.Fatal(err)
	}
	workflow, err := os.ReadFile("../.github/workflows/nightly.yml")
	if err != nil {
		t.Fatal(err)
	}
	suites := regexp.MustCompile(`(?m)^(test-[a-z0-9]+):.*##`).FindAllStringSubmatch(string(makefile), -1)
	if len(suites) == 0 {
		t.Fatal("the Makefile has no suites")
	}
	for _, match := range suites {
		inCI := match[1] == "test-unit" || match[1] == "test-e2e"
		if !inCI && !strings.Contains(string(workflow), "- "+match[1]+"\n") {
			t.Errorf("add %s to nightly.yml", match[1])
		}
	}
}
