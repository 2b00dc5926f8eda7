package purge

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestStoresWhoseOnlyKeyIsHere(t *testing.T) {
	const stores = `"stores": [{"location": "s3://bucket/a/"}, {"location": ""}, {"location": "/mnt/nas"}]`
	for name, c := range map[string]struct {
		settings string
		in, want []string
	}{
		"no settings":            {"", nil, nil},
		"only in the home":       {"{" + stores + "}", []string{""}, nil},
		"in an earlier store":    {"{" + stores + "}", []string{"", "/mnt/nas"}, []string{"/mnt/nas"}},
		"in two stores":          {"{" + stores + "}", []string{"/mnt/nas", "s3://bucket/a"}, []string{"s3://bucket/a", "/mnt/nas"}},
		"the key has been taken": {`{"keyTaken": true, ` + stores + "}", []string{"/mnt/nas"}, nil},
	} {
		var backups []v1.Backup
		for _, location := range c.in {
			backups = append(backups, v1.Backup{Status: v1.BackupStatus{Store: userapi.BackupStore{Location: location}.ID()}})
		}
		if got := Find(nil, backups,
			&corev1.Secret{Data: map[string][]byte{"settings.json": []byte(c.settings)}}); !slices.Equal(got.Names(), c.want) {
			t.Errorf("%s: got %q, want %q", name, got.Names(), c.want)
		}
	}
}

func TestEachNameConfirmsOneLoss(t *testing.T) {
	losses := Losses{Clusters: []string{"a/db", "b/db", "shop/api", "shop/web", "web"}, Stores: []string{"/mnt/nas"}}
	for given, want := range map[string]string{
		"web": "web", "default/web": "web", "shop/web": "shop/web", "api": "shop/api", "default/api": "", "db": "",
		"/mnt/nas/": "/mnt/nas", "nas": "", "/mnt": "", "": "", "*": "",
	} {
		left := losses.Without([]string{given}).Names()
		confirmed := slices.DeleteFunc(losses.Names(), func(name string) bool { return slices.Contains(left, name) })
		if got := strings.Join(confirmed, " "); got != want {
			t.Errorf("%q confirms %q, want %q", given, got, want)
		}
	}
}
