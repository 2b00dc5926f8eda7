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
	// A backup is taken changeDelay after a change, so that it covers a whole burst of
	// changes. Such backups are at least changeSpacing apart.
	changeDelay   = 5 * time.Second
	changeSpacing = 30 * time.Second
	// digestAnnotation holds the digest of the state that triggered a backup, so that a restart loses no pending change.
	digestAnnotation = "wetdock.io/state-digest"
)

// backUpChanges requests a backup of the management data if the data has changed since
// the last such backup. It returns when to check again, or zero.
func (m *Manager) backUpChanges(ctx context.Context, s settings, now time.Time) (next time.Time, err error) {
	digest, last, err := m.stateAndLastBackup(ctx, s)
	if err != nil {
		return next, err
	}
	if last.Annotations[digestAnnotation] == digest {
		m.changeSeen = time.Time{}
		return next, nil
	}
	if m.changeSeen.IsZero() || m.changeSeen.After(now) {
		m.changeSeen = now
	}
	if due := changeDue(m.changeSeen, last.CreationTimestamp.Time, now); now.Before(due) {
		return due, nil
	}
	if err := m.request(ctx, newChangeBackup(digest, now)); err != nil {
		return next, err
	}
	m.changeSeen = time.Time{}
	return next, nil
}

// BackUpPendingChange immediately backs up the management data if it has a change that no backup holds yet. It is for a service that
// has stopped, and calls starting before it takes the backup. After a failure, the service takes the backup at its next start.
func (m *Manager) BackUpPendingChange(ctx context.Context, now time.Time, starting func()) error {
	m.stopping = true
	s, err := m.readSettings(ctx)
	if err != nil || s.Coming == nil {
		return err // The schedule is off.
	}
	digest, b, err := m.stateAndLastBackup(ctx, s)
	requested := b.Annotations[digestAnnotation] == digest && b.DeletionTimestamp == nil
	if err != nil || requested && schedule.Stored(b) {
		return err
	}
	starting()
	if !requested {
		// Names have a resolution of one second.
		if next := b.CreationTimestamp.Add(time.Second); now.Before(next) {
			now = next
		}
		b = newChangeBackup(digest, now)
		if err := m.Management.Create(ctx, b); err != nil {
			return err
		}
	}
	if err := m.addFinalizer(ctx, b); err != nil {
		return err
	}
	if err := m.ensureFile(ctx, b); err != nil {
		return err
	}
	return m.Management.Status().Update(ctx, b)
}

// stateAndLastBackup returns the digest of the management data, and the newest backup that
// a change has triggered. The backup is empty if there is none.
func (m *Manager) stateAndLastBackup(ctx context.Context, s settings) (digest string, _ *v1.Backup, err error) {
	digest, errDigest := m.stateDigest(ctx, s)
	all, errList := m.list(ctx, ManagementRequest.NamespacedName)
	var last v1.Backup
	for _, b := range all {
		if b.Annotations[digestAnnotation] != "" && !b.CreationTimestamp.Before(&last.CreationTimestamp) {
			last = b
		}
	}
	return digest, last.DeepCopy(), errors.Join(errDigest, errList)
}

func newChangeBackup(digest string, now time.Time) *v1.Backup {
	b := newBackup(ManagementRequest.NamespacedName, schedule.Name(v1.ManagementData+"-change", now), v1.BackupChange)
	b.Annotations = map[string]string{digestAnnotation: digest}
	return b
}

// changeDue returns when to back up a change. It ignores a last backup in the future, which means that the clock was set back.
func changeDue(seen, last, now time.Time) time.Time {
	due := seen.Add(changeDelay)
	if spaced := last.Add(changeSpacing); spaced.After(due) && !last.After(now) {
		return spaced
	}
	return due
}

// stateDigest returns a digest of what a rebuild must not undo: keys, clusters, machines, roles and rules. The digest also covers
// the store, because a new store is of no use for a rebuild until it has a backup of the management data.
func (m *Manager) stateDigest(ctx context.Context, s settings) (string, error) {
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
	state, keyring, err := m.Platform.identity(ctx)
	err = errors.Join(err, m.Management.List(ctx, &secrets, client.InNamespace(v1.SystemNamespace), client.UnsafeDisableDeepCopy))
	for _, list := range []client.ObjectList{&namespaces, &bindings, &projects, &clusters, &machines, &rules, &pools} {
		err = errors.Join(err, m.Management.List(ctx, list, client.UnsafeDisableDeepCopy))
	}
	if err != nil {
		return "", err
	}
	var facts []string
	add := func(values ...any) { facts = append(facts, fmt.Sprintln(values...)) }
	add(sha256.Sum256(state), sha256.Sum256(keyring), store.ID(s.Stores[0]), archive.IDs(s.keys))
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
