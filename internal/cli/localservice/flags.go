package localservice

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/host"
)

// AddFlags adds the flags that configure a service.
func AddFlags(cmd *cobra.Command, o *host.ServeOptions) {
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", "", "where the front door listens besides loopback, as `HOST:PORT`")
	flags.StringVar(&o.Advertise, "advertise", "", "where other machines reach the front door, as `HOST:PORT`")
	flags.StringVar(&o.Domain, "domain", "", "a `DOMAIN` whose names all lead to the front door, for kubeconfigs with plain host names")
	flags.StringVar(&o.Network, "network", "", "the `CIDR` range for routers and machines (default: one that the host does not route)")
	flags.Var((*certificateLifetime)(&o.CertificateLife), "certificate-life",
		"how long certificates live, as a `DURATION` from 1m to 365d (the default); they renew at 80% of it")
	flags.StringVar(&o.ConsoleCert, "console-cert", "",
		"a PEM `FILE` with your own certificate for the console, read again when it changes; none goes back to the service's")
	flags.StringVar(&o.ConsoleKey, "console-key", "", "the PEM `FILE` with that certificate's key")
	flags.StringVar(&o.Source, "source", "", "a directory or mirror with Kubernetes binaries, as `DIR|URL`")
}

// certificateLifetime is the flag --certificate-life.
type certificateLifetime time.Duration

func (l *certificateLifetime) Type() string { return "duration" }

func (l *certificateLifetime) String() string {
	if *l == 0 {
		return ""
	}
	return (*cliflag.Duration)(l).String()
}

func (l *certificateLifetime) Set(text string) error {
	if err := (*cliflag.Duration)(l).Set(text); err != nil || time.Duration(*l) < pki.MinLifetime || time.Duration(*l) > pki.DefaultLifetime {
		return errors.New("use a time from 1m to 365d, with its unit")
	}
	return nil
}
