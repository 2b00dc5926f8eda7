package agentapi

import (
	"crypto/sha256"
	"encoding/hex"
)

// RouteRenew takes a Renewal, and answers with an Admission. It needs no certificate in TLS.
const RouteRenew = "POST /v1/machine/identity"

// Renewal asks for a machine's next identity.
type Renewal struct {
	// Certificate is the machine's latest. It may have expired.
	Certificate string `json:"certificate"`
	PublicKey   string `json:"publicKey"`
	// Proof is made with the certificate's key, over PublicKey.
	Proof []byte `json:"proof"`
}

// TrustOf is how a Report names a MachineConfig's ClusterCA.
func TrustOf(clusterCA string) string {
	sum := sha256.Sum256([]byte(clusterCA))
	return hex.EncodeToString(sum[:8])
}
