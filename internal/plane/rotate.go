package plane

import (
	"errors"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/base/randomid"
)

// Stage is the progress of a key rotation.
type Stage int

// The stages, in order. Every program must run with one stage before any program gets the next.
const (
	// StageTrust accepts the new keys, and still uses the old ones.
	StageTrust Stage = iota + 1
	// StageSwitch uses the new keys, and still accepts the old ones.
	StageSwitch
	// StageRetire has only the new keys.
	StageRetire
)

// Rotation is stored with the keys, so that no stage is applied twice, whatever else is lost in a crash.
type Rotation struct {
	// ID identifies the rotation.
	ID    int64 `json:"id"`
	Stage Stage `json:"stage"`
}

// Rotate advances the keys by one stage, unless they have reached the goal. The caller must then call Renew.
// Keys left by an abandoned rotation are retired with the old ones.
func (k Keys) Rotate(planeID string, goal Rotation, now time.Time) (rotated Keys, changed bool, err error) {
	if k.Rotation.ID != goal.ID {
		k.Rotation = Rotation{ID: goal.ID}
	}
	if k.Rotation.Stage >= goal.Stage {
		return k, false, nil
	}
	k.Rotation.Stage++
	switch k.Rotation.Stage {
	case StageTrust:
		name := planeID + " " + randomid.New()
		ca, errCA := k.CA.Successor(caName+name, now)
		proxyCA, errProxy := k.FrontProxyCA.Successor(frontProxyCAName+name, now)
		signing, errKey := newSigningKey()
		err = errors.Join(errCA, errProxy, errKey)
		k.CA = append(slices.Clip(k.CA), ca)
		k.FrontProxyCA = append(slices.Clip(k.FrontProxyCA), proxyCA)
		k.ServiceAccount = append(slices.Clip(k.ServiceAccount), signing)
		k.Encryption = append(slices.Clip(k.Encryption), newEncryptionKey())
	case StageSwitch:
		k.CA, k.FrontProxyCA = lastFirst(k.CA), lastFirst(k.FrontProxyCA)
		k.ServiceAccount, k.Encryption = lastFirst(k.ServiceAccount), lastFirst(k.Encryption)
	case StageRetire:
		k.CA, k.FrontProxyCA, k.ServiceAccount, k.Encryption = k.CA[:1], k.FrontProxyCA[:1], k.ServiceAccount[:1], k.Encryption[:1]
	}
	return k, true, err
}

func lastFirst[S ~[]E, E any](s S) S { return slices.Concat(s[len(s)-1:], s[:len(s)-1]) }
