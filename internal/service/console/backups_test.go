//go:build linux

package console

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestBackupsBelongToAClusterByItsID(t *testing.T) {
	clusters := []v1.Cluster{
		{ObjectMeta: metav1.ObjectMeta{Name: "dev", CreationTimestamp: metav1.Unix(10, 0)}, Status: v1.ClusterStatus{ID: "new"}},
	}
	backup := func(name, clusterID string, created int64) v1.Backup {
		return v1.Backup{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)},
			Spec:       v1.BackupSpec{Cluster: "dev"}, Status: v1.BackupStatus{ClusterID: clusterID},
		}
	}
	all := []v1.Backup{
		backup("earlier", "old", 1), backup("earlier-failed", "", 2), backup("own", "new", 11), backup("own-under-way", "", 12),
	}
	if page := listBackups(all, clusters, &clusters[0]); len(page.Rows) != 2 ||
		page.Rows[0].Name != "own-under-way" || page.Rows[1].Name != "own" || page.Earlier != 2 {
		t.Errorf("the cluster's page has %+v", page)
	}
	page := listBackups(all, clusters, nil)
	for _, row := range page.Rows {
		if row.Orphan != strings.HasPrefix(row.Name, "earlier") {
			t.Errorf("%s is shown as that of a deleted cluster: %t", row.Name, row.Orphan)
		}
	}
	if len(page.Rows) != len(all) {
		t.Errorf("the project's page has %d rows", len(page.Rows))
	}
}

// A browser handles Enter in a field by pressing the form's first button.
func TestEnterConfirmsNoLoss(t *testing.T) {
	names, _ := fs.Glob(files, "templates/*.html")
	forms, buttons := regexp.MustCompile(`(?s)<form.*?</form>`), regexp.MustCompile(`<button[^>]*>|template "no-enter"`)
	guarded := 0
	for _, name := range names {
		text, _ := files.ReadFile(name)
		for _, form := range forms.FindAllString(string(text), -1) {
			if strings.Contains(buttons.FindString(form), "danger") {
				t.Errorf("in %s, Enter presses %s", name, buttons.FindString(form))
			} else if strings.Contains(form, "danger") {
				guarded++
			}
		}
	}
	if guarded < 4 {
		t.Errorf("only %d forms that confirm a loss were found", guarded)
	}
}
