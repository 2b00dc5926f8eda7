package management

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Login is a user name with its password.
type Login struct{ Username, Password string }

// Login reads the credentials for a registry or proxy from a project's Secret. It returns ErrNotFound if the Secret is missing.
func (mc *Client) Login(ctx context.Context, project, name, host string) (Login, error) {
	secret, err := mc.secret(ctx, project, name)
	if errors.Is(err, ErrNotFound) || apierrors.IsNotFound(err) {
		return Login{}, fmt.Errorf("%w: create the Secret %s in the project %s", ErrNotFound, name, project)
	}
	if err != nil {
		return Login{}, err
	}
	login, ok := loginIn(secret.Data, host)
	if !ok {
		return Login{}, fmt.Errorf(`the Secret %s holds no credentials for %s; give it "username" and "password", or a ".dockerconfigjson"`, name, host)
	}
	return login, nil
}

func loginIn(data map[string][]byte, host string) (Login, bool) {
	if user := strings.TrimSpace(string(data[corev1.BasicAuthUsernameKey])); user != "" {
		// A password that came from a file ends with that file's line break.
		return Login{user, strings.TrimRight(string(data[corev1.BasicAuthPasswordKey]), "\r\n")}, true
	}
	var config struct {
		Auths map[string]struct{ Username, Password, Auth string }
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(string(data[corev1.DockerConfigJsonKey]), "\ufeff")), &config) != nil {
		return Login{}, false
	}
	// Sorting puts Docker Hub's login before the tokens that Docker stores under longer names.
	for _, server := range slices.Sorted(maps.Keys(config.Auths)) {
		entry := config.Auths[server]
		if pair, err := base64.StdEncoding.DecodeString(entry.Auth); err == nil && entry.Username == "" {
			entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
		}
		if entry.Username != "" && registryOf(server) == registryOf(host) {
			return Login{entry.Username, entry.Password}, true
		}
	}
	return Login{}, false
}

// registryOf normalizes Docker's forms of a server name, such as https://index.docker.io/v1/, to the form used in image names.
func registryOf(server string) string {
	if _, rest, ok := strings.Cut(server, "://"); ok {
		server = rest
	}
	server, _, _ = strings.Cut(strings.ToLower(server), "/")
	if strings.HasSuffix(server, ".docker.io") {
		return "docker.io"
	}
	return server
}
