//go:build e2e && linux

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/test/rig"
)

// checkBackupRefusals needs the cluster's backups "local" and "remote", and leaves S3 as the store.
func checkBackupRefusals(t *testing.T, c *cluster, server *s3Server) {
	backup := c.Wetdock.With("backup")
	etcd := programPID(t, c.planeDir(t), "etcd")

	path := glob(c.Home.Backups() + "/default/local.*.backup")[0]
	whole, err := os.ReadFile(path)
	must(t, err)
	other, err := os.ReadFile(glob(server.dir + "/backups/wetdock/default/remote.*.backup")[0])
	must(t, err)
	if bytes.Contains(whole, []byte("registry")) {
		t.Error("the backup is not encrypted")
	}
	altered := slices.Clone(whole)
	altered[len(altered)-100] ^= 1
	_, rest, _ := bytes.Cut(whole, []byte("\n"))
	for cause, content := range map[string][]byte{
		"truncated":                        whole[:len(whole)-1],
		"altered":                          altered,
		"format 3.*newer wetdock":          append([]byte("wetdock-backup 3 whatever comes\n"), rest...),
		"wrong key.*0123abcd.*key --add":   append([]byte("wetdock-backup 1 0123abcd\n"), rest...),
		"replaced by another backup's":     other,
		"missing from the store.*put back": nil,
	} {
		must(t, os.WriteFile(path, content, 0o600))
		if content == nil {
			must(t, os.Remove(path))
		}
		assertFails(t, backup.Try("restore", "local", "--yes"), "backup local cannot be read", cause)
		assertFails(t, backup.Try("restore", "local", "--as", "never"), "backup local cannot be read", cause)
	}
	must(t, os.WriteFile(path, whole, 0o600))

	assertFails(t, backup.Try("restore", "absent", "--yes"), `no backup "absent".*local`)
	assertFails(t, backup.Try("restore", "local", "--as", c.name), "already exists")
	assertFails(t, backup.Try("create", c.name, "--name", "local"), "already exists")
	assertFails(t, backup.Try("create", c.name, "--name", "../up"), "not a valid backup name")
	assertFails(t, backup.Try("create", "absent"), `no cluster "absent"`)
	assertFails(t, backup.Try("schedule", c.name, "61 * * * *"), "is no schedule.*61")
	assertFails(t, c.Wetdock.WithInput(clusterFile("never", "{backups: {schedule: nightly}}")).Try("up", "-f", "-"),
		"spec.backups.schedule.*no schedule")
	assertFails(t, c.Wetdock.WithInput(clusterFile("never", "{restoreFrom: local, network: {podRange: 10.99.0.0/16}}")).
		Try("up", "-f", "-"), "spec.network.*give those ranges")
	assertFails(t, backup.WithInput("AGE-SECRET-KEY-1MISTYPED\n").Try("key", "--add", "-"), "line 1 is no key")

	s3 := backup.WithEnv(s3Credentials...).With("store")
	assertFails(t, backup.Try("store", "s3://backups", "--endpoint", s3Endpoint), "AWS_ACCESS_KEY_ID")
	assertFails(t, s3.WithEnv("AWS_SESSION_TOKEN=brief").Try("s3://backups", "--endpoint", s3Endpoint), "AWS_SESSION_TOKEN.*expire")
	assertFails(t, s3.WithEnv("AWS_SECRET_ACCESS_KEY=wrong").Try("s3://backups", "--endpoint", s3Endpoint), "refuses its credentials")
	assertFails(t, s3.Try("s3://absent", "--endpoint", s3Endpoint), "no such bucket")
	assertFails(t, backup.Try("store", "relative"), "absolute path")
	assertFails(t, backup.Try("store", c.Home.Planes()), "the service's own")
	if shown := backup.Run(t, "store", "-o", "json"); !strings.Contains(shown, "s3://backups/wetdock") ||
		strings.Contains(shown, "only-for-this-test") {
		t.Errorf("want the store as it was, without its secret: %s", shown)
	}

	c.internet.Run(`nft 'add table ip s3; add chain ip s3 in { type filter hook input priority 0; }; add rule ip s3 in tcp dport 9000 reject with tcp reset'`)
	assertFails(t, backup.Try("create", c.name), "no backup was made", "s3://backups/wetdock is unreachable")
	assertFails(t, backup.Try("restore", "remote", "--yes"), "is unreachable")
	c.internet.Run("nft delete table ip s3")

	small := filepath.Join(c.Dir, "small")
	c.sh(t, "mkdir %[1]s; mount -t tmpfs -o size=200m small %[1]s", small)
	backup.Run(t, "store", small+"/backups")
	backup.Run(t, "create", c.name, "--name", "stranded")
	c.sh(t, "mount -o remount,size=1m %s", small)
	assertFails(t, backup.Try("create", c.name), "no backup was made", "is full")
	assertMatches(t, c.sh(t, "ls -A %s/backups/default", small), `^stranded\.\w+\.backup$`)
	c.sh(t, "umount %[1]s; rmdir %[1]s", small)
	assertFails(t, backup.Try("create", c.name), "is unreachable.*mount it")
	assertFails(t, backup.Try("delete", "stranded", "--yes"), "is unreachable", "--force")
	backup.Run(t, "delete", "stranded", "--force", "--yes")
	server.useAsStore(t)

	quota := c.management.With("patch", "project", "default", "--type=merge", "-p")
	used := rig.Get[struct{ Status struct{ Size int64 } }](t, c.management, "get", "backup", "local").Status.Size
	quota.Run(t, `{"spec": {"quota": {"backupSpace": "`+fmt.Sprint(2*used+used/2)+`"}}}`)
	assertFails(t, backup.Try("create", c.name), "does not fit the project's quota")
	quota.Run(t, `{"spec": {"quota": {"backupSpace": null}}}`)

	c.awaitBackups(t, "local", "remote")
	assertEqual(t, "files in the bucket", len(glob(server.dir+"/backups/wetdock/default/*")), 1)
	assertEqual(t, "the cluster's operations", len(c.status(t, c.name).Status.Operations), 0)
	assertEqual(t, "the cluster's etcd", programPID(t, c.planeDir(t), "etcd"), etcd)
	assertFails(t, c.Wetdock.Try("cluster", "status", "never"), "no cluster")
}
