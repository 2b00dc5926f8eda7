package client

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/userfile"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire"
)

// Config is a kubeconfig for the management API.
type Config struct {
	Path string
	// Data is the kubeconfig without the sign-in token.
	Data []byte
	// Login is nil for the operator, who has a certificate.
	Login *Login
	// Project is the project that was chosen at sign-in, if any.
	Project string
	// OnKubernetes reports whether this is the operator's configuration for a service that runs on Kubernetes.
	OnKubernetes bool
	rest         *rest.Config
}

// UserConfig is where a user's Config lives when WETDOCK_HOME is not set.
func UserConfig(user userfile.User) string {
	return filepath.Join(user.Home, ".config", "wetdock", "config")
}

// LoginConfig is where a sign-in is saved, so that FindConfig finds it.
func LoginConfig(user userfile.User) string {
	if dir, chosen := home.Find(""); chosen {
		return home.Home(dir).ClientConfig()
	}
	return UserConfig(user)
}

// FindConfig reads the Config in WETDOCK_HOME or, if that is not set, the user's Config.
// If root has no Config, it reads the Config of the service on this host.
func FindConfig(user userfile.User) (*Config, error) {
	dir, chosen := home.Find(home.DefaultService)
	if !chosen {
		path := UserConfig(user)
		data, err := user.ReadFile(path)
		if !errors.Is(err, fs.ErrNotExist) || os.Geteuid() != 0 {
			config, err := parseConfig(path, data, err)
			if err != nil {
				return nil, err
			}
			return config.renewed(home.Home(dir), user), nil
		}
	}
	return ReadConfig(home.Home(dir).ClientConfig())
}

// ReadConfig reads the Config in a file.
func ReadConfig(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	return parseConfig(path, data, err)
}

func parseConfig(path string, data []byte, err error) (*Config, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &NoServiceError{fmt.Sprintf("no service is set up (there is no %s)", path)}
	}
	if err != nil {
		return nil, &NoServiceError{fmt.Sprintf("the client's configuration cannot be read (%v)", err)}
	}
	c := &Config{Path: path, Data: data}
	file, err := clientcmd.Load(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err == nil {
		c.rest, err = clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	}
	if err == nil {
		c.OnKubernetes = file.CurrentContext == installation.OperatorSecret
		err = c.takeLogin(file)
	}
	if err != nil {
		return nil, &NoServiceError{fmt.Sprintf("%s is damaged (%v)", path, err)}
	}
	return c, nil
}

// Service returns an ID that distinguishes this Config's service from any other, even one at the same address. It sends no request.
func (c *Config) Service() string {
	name := c.rest.ServerName
	if u, err := url.Parse(c.rest.Host); err == nil && name == "" {
		name = u.Hostname()
	}
	if _, planeID := wire.Route(name); planeID != "" {
		return planeID
	}
	sum := sha256.Sum256(c.rest.CAData)
	return hex.EncodeToString(sum[:5])
}
