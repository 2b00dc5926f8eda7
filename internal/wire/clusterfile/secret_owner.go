package clusterfile

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// ClaimSecret makes the file's field manager the owner of the keys that the first release wrote with an update. A key
// that is removed from the file is then removed from the Secret too.
func ClaimSecret(ctx context.Context, reader client.Reader, writer client.Writer, key client.ObjectKey) error {
	var secret corev1.Secret
	if err := reader.Get(ctx, key, &secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(&secret, sets.New(userapi.FormerManager), userapi.FileManager)
	if err != nil || patch == nil {
		return err
	}
	return writer.Patch(ctx, &secret, client.RawPatch(types.JSONPatchType, patch))
}
