package single

import (
	"context"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/service/settings"
)

// offlineBackups manages backups while no controller runs.
func offlineBackups(h home.Home, serviceID string, direct client.Client) *backup.Manager {
	return backup.NewOffline(direct, &process.Runner{Home: h, ServiceID: serviceID}, backup.OnHost(h), serviceID)
}

// BackUpPendingChange backs up the management data if a change is still waiting for its backup.
// It is for a home whose service has just been stopped, and whose management API still runs.
func BackUpPendingChange(ctx context.Context, h home.Home, set settings.Settings, starting func()) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	var keys keyring.Keyring
	if err := atomicfile.ReadJSON(h.Keys(), &keys); err != nil {
		return err
	}
	config := keys.Management.Access(plane.LeafService, set.ID, set.Loopback(), "").REST()
	config.QPS = -1
	config.Timeout = 15 * time.Second
	config.WarningHandlerWithContext = rest.NoWarnings{}
	direct, err := client.New(config, client.Options{Scheme: management.Scheme(), Log: logr.FromSlogHandler(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return offlineBackups(h, set.ID, direct).BackUpPendingChange(ctx, time.Now(), starting)
}
