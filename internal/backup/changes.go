package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/kube/exposure"
)

const (
	// A backup follows a change after changeDelay, so that it covers the whole burst, and another after changeSpacing at the earliest.
	changeDelay   = 5 * time.Second
	changeSpacing = 30 * time.Second
	// digestAnnotation holds the digest of the state that triggered a backup, so that no change is forgotten over a restart.
	digestAnnotation = "wetdock.io/state-digest"
)

// backUpChanges asks for a backup of the management data if it has changed since the last such backup.
// It returns when to look again, or zero.
func (k *Keeper) backUpChanges(ctx context.Context, s settings, now time.Time) (next time.Time, err error) {
	digest, last, err := k.stateAndLastBackup(ctx, s)
	if err != nil {
		return next, err
	}
	if last.Annotations[digestAnnotation] == digest {
		k.changeSeen = time.Time{}
		return next, nil
	}
	if k.changeSeen.IsZero() || k.changeSeen.After(now) {
		k.changeSeen = now
	}
	if due := changeDue(k.changeSeen, last.CreationTimestamp.Time, now); now.Before(due) {
		return due, nil
	}
	if err := k.request(ctx, newChangeBackup(digest, now)); err != nil {
		return next, err
	}
	k.changeSeen = time.Time{}
	return next, nil
}

// BackUpPendingChange stores at once the backup that a change of the management data has yet to get, if there is one.
// It is for a service that has stopped, and calls starting first. After a failure, the service's next start makes the backup.
func (k *Keeper) BackUpPendingChange(ctx context.Context, now time.Time, starting func()) error {
	k.stopping = true
	s, err := k.read(ctx)
	if err != nil || s.Coming == nil {
		return err // The schedule is off.
	}
	digest, b, err := k.stateAndLastBackup(ctx, s)
	requested := b.Annotations[digestAnnotation] == digest && b.DeletionTimestamp == nil
	if err != nil || requested && schedule.Stored(b) {
		return err
	}
	starting()
	if !requested {
		// Names count seconds.
		if next := b.CreationTimestamp.Add(time.Second); now.Before(next) {
			now = next
		}
		b = newChangeBackup(digest, now)
		if err := k.Records.Create(ctx, b); err != nil {
			return err
		}
	}
	if err := k.addFinalizer(ctx, b); err != nil {
		return err
	}
	if err := k.ensureFile(ctx, b); err != nil {
		return err
	}
	return k.Records.Status().Update(ctx, b)
}

// stateAndLastBackup returns the digest of the management data, and the newest backup that a change has triggered, or an empty one.
func (k *Keeper) stateAndLastBackup(ctx context.Context, s settings) (digest string, _ *v1.Backup, err error) {
	digest, errDigest := k.stateDigest(ctx, s)
	all, errList := k.list(ctx, Management.NamespacedName)
	var last v1.Backup
	for _, b := range all {
		if b.Annotations[digestAnnotation] != "" && !b.CreationTimestamp.Before(&last.CreationTimestamp) {
			last = b
		}
	}
	return digest, last.DeepCopy(), errors.Join(errDigest, errList)
}

func newChangeBackup(digest string, now time.Time) *v1.Backup {
	b := newBackup(Management.NamespacedName, schedule.Name(v1.ManagementData+"-change", now), v1.BackupChange)
	b.Annotations = map[string]string{digestAnnotation: digest}
	return b
}

// changeDue ignores a last backup from the future, which a clock that was set back leaves.
func changeDue(seen, last, now time.Time) time.Time {
	due := seen.Add(changeDelay)
	if spaced := last.Add(changeSpacing); spaced.After(due) && !last.After(now) {
		return spaced
	}
	return due
}

// stateDigest changes with what a rebuild must not undo: keys, clusters, machines, roles and rules.
// It also changes with the store, which is of no use for a rebuild until it has a backup of the management data.
func (k *Keeper) stateDigest(ctx context.Context, s settings) (string, error) {
	var (
		secrets    corev1.SecretList
		namespaces corev1.NamespaceList
		bindings   rbacv1.RoleBindingList
		projects   v1.ProjectList
		clusters   v1.ClusterList
		machines   v1.MachineList
		rules      v1.FirewallRuleList
		pools      v1.AddressPoolList
	)
	record, keyring, err := k.Site.identity(ctx)
	err = errors.Join(err, k.Records.List(ctx, &secrets, client.InNamespace(v1.SystemNamespace), client.UnsafeDisableDeepCopy))
	for _, list := range []client.ObjectList{&namespaces, &bindings, &projects, &clusters, &machines, &rules, &pools} {
		err = errors.Join(err, k.Records.List(ctx, list, client.UnsafeDisableDeepCopy))
	}
	if err != nil {
		return "", err
	}
	var facts []string
	add := func(values ...any) { facts = append(facts, fmt.Sprintln(values...)) }
	add(sha256.Sum256(record), sha256.Sum256(keyring), store.ID(s.Stores[0]), archive.IDs(s.keys))
	for _, o := range secrets.Items {
		// Join tokens and the console's sessions are short-lived, and the settings change with every scheduled backup.
		if o.Name != settingsSecret && slices.Contains([]corev1.SecretType{settingsType, "wetdock.io/login", "wetdock.io/oidc"}, o.Type) {
			add(o.UID, o.ResourceVersion)
		}
	}
	isProject := map[string]bool{}
	for _, o := range projects.Items {
		isProject[o.Name] = true
		add(o.UID, o.Generation)
	}
	for _, o := range namespaces.Items {
		if isProject[o.Name] {
			add(o.UID, exposure.Default(o.Annotations))
		}
	}
	for _, o := range bindings.Items {
		if isProject[o.Namespace] {
			add(o.UID, o.Subjects)
		}
	}
	for _, o := range clusters.Items {
		add(o.UID, o.Generation, o.Status.Version)
	}
	for _, o := range machines.Items {
		add(o.UID, o.Generation)
	}
	for _, o := range rules.Items {
		add(o.UID, o.Generation)
	}
	for _, o := range pools.Items {
		add(o.UID, o.Generation)
	}
	slices.Sort(facts)
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(facts, "")))), nil
}
