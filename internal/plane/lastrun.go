package plane

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

// VersionFile, among a cluster's Description.Files, holds its Kubernetes version. No program reads it: it is for a rebuild.
const VersionFile = "version"

// ProjectFile, among a cluster's Description.Files, holds the name of its project. The front door reads it.
const ProjectFile = "project"

// LastRun is the configuration that a plane last ran with, according to its files. It therefore matches the plane's data.
type LastRun struct {
	Keys    Keys
	Gateway gateway.Config
	// Version is empty if the files are from a wetdock that did not write it.
	Version string
}

// ReadLastRun reverses Describe. The files lack some private keys, which are taken from
// known if it has them. The caller must then call Renew.
func ReadLastRun(files fs.FS, id string, known Keys, now time.Time) (run LastRun, err error) {
	read := func(name string) string {
		content, errRead := fs.ReadFile(files, name)
		if errRead == nil && len(content) == 0 {
			errRead = fmt.Errorf("%s is empty", name)
		}
		err = errors.Join(err, errRead)
		return string(content)
	}
	signer := pki.Pair{Cert: read(signerCert), Key: read(signerKey)}
	served, trusted, proxies := pemBlocks(read(APIServer+".crt")), pemBlocks(read(caBundle)), pemBlocks(read(frontProxyBundle))
	private, public := read(signingPrivate), pemBlocks(read(signingPublic))
	encryptionText, gatewayText := read(encryptionConfig), read(gatewayConfig)
	if err != nil {
		return run, err
	}
	k := Keys{Format: KeysFormat, Leaves: known.Leaves, Encryption: parseEncryption(encryptionText)}
	if _, err := signer.TLS(); err != nil || len(served) == 0 || len(public) == 0 || len(k.Encryption) == 0 ||
		json.Unmarshal([]byte(gatewayText), &run.Gateway) != nil {
		return run, errors.New("they are damaged")
	}
	signer.CrossCerts = strings.Join(served[1:], "")
	others := slices.DeleteFunc(trusted, func(cert string) bool { return cert == signer.Cert })
	k.CA = append(pki.Authority{signer}, knownCAs(known.CA, others)...)
	// Only API servers trust this CA, and they learn of a new one from the cluster.
	k.FrontProxyCA = knownCAs(known.FrontProxyCA, proxies)
	if len(k.FrontProxyCA) == 0 {
		k.FrontProxyCA, err = pki.NewAuthority(frontProxyCAName+id, now)
		if err != nil {
			return run, err
		}
	}
	for _, key := range public {
		k.ServiceAccount = append(k.ServiceAccount, SigningKey{Public: key})
	}
	k.ServiceAccount[0].Private = private
	run.Keys = k
	if SameKeys(k, known) {
		run.Keys = known
	}
	version, _ := fs.ReadFile(files, VersionFile)
	run.Version = strings.TrimSpace(string(version))
	return run, nil
}

// SameKeys reports whether a and b are at the same stage of the same rotation. Every stage changes the list of encryption keys.
func SameKeys(a, b Keys) bool {
	return slices.EqualFunc(a.Encryption, b.Encryption, func(x, y EncryptionKey) bool { return x.Name == y.Name })
}

// knownCAs returns the CAs in known whose certificates are among certs.
func knownCAs(known pki.Authority, certs []string) (found pki.Authority) {
	for _, cert := range certs {
		if i := slices.IndexFunc(known, func(ca pki.Pair) bool { return ca.Cert == cert }); i >= 0 {
			found = append(found, known[i])
		}
	}
	return found
}

func pemBlocks(text string) (blocks []string) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "-----BEGIN ") {
			blocks = append(blocks, line)
		} else if len(blocks) > 0 {
			blocks[len(blocks)-1] += line
		}
	}
	return blocks
}

func parseEncryption(text string) (keys []EncryptionKey) {
	var config struct {
		Resources []struct {
			Providers []struct {
				Secretbox struct{ Keys []EncryptionKey }
			}
		}
	}
	if json.Unmarshal([]byte(text), &config) != nil || len(config.Resources) == 0 || len(config.Resources[0].Providers) == 0 {
		return nil
	}
	return config.Resources[0].Providers[0].Secretbox.Keys
}
