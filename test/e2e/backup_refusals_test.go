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

// checkBackupRefusals needs the backups local and remote of the cluster, and leaves S3 as the store.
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
		if must(t, os.WriteFile(path, content, 0o600)); content == nil {
			must(t, os.Remove(path))
		}
		refused(t, backup.Try("restore", "local", "--yes"), "backup local cannot be read", cause)
		refused(t, backup.Try("restore", "local", "--as", "never"), "backup local cannot be read", cause)
	}
	must(t, os.WriteFile(path, whole, 0o600))

	refused(t, backup.Try("restore", "absent", "--yes"), `no backup "absent".*local`)
	refused(t, backup.Try("restore", "local", "--as", c.name), "already exists")
	refused(t, backup.Try("create", c.name, "--name", "local"), "already exists")
	refused(t, backup.Try("create", c.name, "--name", "../up"), "not a valid backup name")
	refused(t, backup.Try("create", "absent"), `no cluster "absent"`)
	refused(t, backup.Try("schedule", c.name, "61 * * * *"), "is no schedule.*61")
	refused(t, c.Wetdock.WithInput(clusterFile("never", "{backups: {schedule: nightly}}")).Try("up", "-f", "-"), "spec.backups.schedule.*no schedule")
	refused(t, c.Wetdock.WithInput(clusterFile("never", "{restoreFrom: local, network: {podRange: 10.99.0.0/16}}")).Try("up", "-f", "-"), "spec.network.*give those ranges")
	refused(t, backup.WithInput("AGE-SECRET-KEY-1MISTYPED\n").Try("key", "--add", "-"), "line 1 is no key")

	s3 := backup.WithEnv(s3Credentials...).With("store")
	refused(t, backup.Try("store", "s3://backups", "--endpoint", s3Endpoint), "AWS_ACCESS_KEY_ID")
	refused(t, s3.WithEnv("AWS_SESSION_TOKEN=brief").Try("s3://backups", "--endpoint", s3Endpoint), "AWS_SESSION_TOKEN.*expire")
	refused(t, s3.WithEnv("AWS_SECRET_ACCESS_KEY=wrong").Try("s3://backups", "--endpoint", s3Endpoint), "refuses its credentials")
	refused(t, s3.Try("s3://absent", "--endpoint", s3Endpoint), "no such bucket")
	refused(t, backup.Try("store", "relative"), "absolute path")
	refused(t, backup.Try("store", c.Home.Planes()), "the service's own")
	if shown := backup.Run(t, "store", "-o", "json"); !strings.Contains(shown, "s3://backups/wetdock") || strings.Contains(shown, "only-for-this-test") {
		t.Errorf("want the store as it was, without its secret: %s", shown)
	}

	c.internet.Run(`nft 'add table ip s3; add chain ip s3 in { type filter hook input priority 0; }; add rule ip s3 in tcp dport 9000 reject with tcp reset'`)
	refused(t, backup.Try("create", c.name), "no backup was made", "s3://backups/wetdock is unreachable")
	refused(t, backup.Try("restore", "remote", "--yes"), "is unreachable")
	c.internet.Run("nft delete table ip s3")

	small := filepath.Join(c.Dir, "small")
	c.sh(t, "mkdir %[1]s; mount -t tmpfs -o size=200m small %[1]s", small)
	backup.Run(t, "store", small+"/backups")
	backup.Run(t, "create", c.name, "--name", "stranded")
	c.sh(t, "mount -o remount,size=1m %s", small)
	refused(t, backup.Try("create", c.name), "no backup was made", "is full")
	mentions(t, c.sh(t, "ls -A %s/backups/default", small), `^stranded\.\w+\.backup$`)
	c.sh(t, "umount %[1]s; rmdir %[1]s", small)
	refused(t, backup.Try("create", c.name), "is unreachable.*mount it")
	refused(t, backup.Try("delete", "stranded", "--yes"), "is unreachable", "--force")
	backup.Run(t, "delete", "stranded", "--force", "--yes")
	server.choose(t)

	quota := c.management.With("patch", "project", "default", "--type=merge", "-p")
	used := rig.Get[struct{ Status struct{ Size int64 } }](t, c.management, "get", "backup", "local").Status.Size
	quota.Run(t, `{"spec": {"quota": {"backupSpace": "`+fmt.Sprint(2*used+used/2)+`"}}}`)
	refused(t, backup.Try("create", c.name), "does not fit the project's quota")
	quota.Run(t, `{"spec": {"quota": {"backupSpace": null}}}`)

	c.hasBackups(t, "local", "remote")
	same(t, "files in the bucket", len(glob(server.dir+"/backups/wetdock/default/*")), 1)
	same(t, "the cluster's operations", len(c.status(t, c.name).Status.Operations), 0)
	same(t, "the cluster's etcd", programPID(t, c.planeDir(t), "etcd"), etcd)
	refused(t, c.Wetdock.Try("cluster", "status", "never"), "no cluster")
}
