package plane

import (
	"errors"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/base/randomid"
)

// Stage is how far a rotation has got with the keys.
type Stage int

// The stages, in order. Every program must run with one before any gets the next.
const (
	// StageTrust accepts the new keys, and goes on using the old.
	StageTrust Stage = iota + 1
	// StageSwitch uses the new keys, and goes on accepting the old.
	StageSwitch
	// StageRetire has only the new keys.
	StageRetire
)

// Rotation is stored with the keys, so that no stage is taken twice, whatever else a crash loses.
type Rotation struct {
	// ID tells one rotation from another.
	ID    int64 `json:"id"`
	Stage Stage `json:"stage"`
}

// Rotate takes the keys one stage nearer to the goal, unless they have reached it. Renew must follow.
// Keys that an abandoned rotation has left are retired with the old ones.
func (k Keys) Rotate(planeID string, goal Rotation, now time.Time) (rotated Keys, changed bool, err error) {
	if k.Rotation.ID != goal.ID {
		k.Rotation = Rotation{ID: goal.ID}
	}
	if k.Rotation.Stage >= goal.Stage {
		return k, false, nil
	}
	switch k.Rotation.Stage++; k.Rotation.Stage {
	case StageTrust:
		name := planeID + " " + randomid.New()
		ca, errCA := k.CA.Successor(caName+name, now)
		proxyCA, errProxy := k.FrontProxyCA.Successor(frontProxyCAName+name, now)
		signing, errKey := newSigningKey()
		err = errors.Join(errCA, errProxy, errKey)
		k.CA, k.FrontProxyCA = append(slices.Clip(k.CA), ca), append(slices.Clip(k.FrontProxyCA), proxyCA)
		k.ServiceAccount, k.Encryption = append(slices.Clip(k.ServiceAccount), signing), append(slices.Clip(k.Encryption), newEncryptionKey())
	case StageSwitch:
		k.CA, k.FrontProxyCA = lastFirst(k.CA), lastFirst(k.FrontProxyCA)
		k.ServiceAccount, k.Encryption = lastFirst(k.ServiceAccount), lastFirst(k.Encryption)
	case StageRetire:
		k.CA, k.FrontProxyCA, k.ServiceAccount, k.Encryption = k.CA[:1], k.FrontProxyCA[:1], k.ServiceAccount[:1], k.Encryption[:1]
	}
	return k, true, err
}

func lastFirst[S ~[]E, E any](s S) S { return slices.Concat(s[len(s)-1:], s[:len(s)-1]) }
