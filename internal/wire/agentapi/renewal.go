package agentapi

import (
	"crypto/sha256"
	"encoding/hex"
)

// RouteRenew takes a Renewal, and answers with an Admission. It needs no TLS client certificate.
const RouteRenew = "POST /v1/machine/identity"

// Renewal asks for a machine's next identity.
type Renewal struct {
	// Certificate is the machine's latest certificate. It may have expired.
	Certificate string `json:"certificate"`
	PublicKey   string `json:"publicKey"`
	// Proof is a signature over PublicKey, made with the certificate's key.
	Proof []byte `json:"proof"`
}

// TrustOf returns the fingerprint by which a Report identifies a MachineConfig's ClusterCA.
func TrustOf(clusterCA string) string {
	sum := sha256.Sum256([]byte(clusterCA))
	return hex.EncodeToString(sum[:8])
}
