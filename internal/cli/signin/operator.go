// Package signin holds the parts of signing in that several commands share: the operator's sign-in to an installation,
// and the printing of sign-in tokens.
package signin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/poll"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/installation/hostcluster"
)

// startTimeout is how long a new installation gets to start.
const startTimeout = 3 * time.Minute

// AsOperator saves the client configuration that an installation keeps in its host cluster.
func AsOperator(ctx context.Context, a *app.App, kubeconfig string) error {
	path := client.LoginConfig(a.User)
	if dir, chosen := home.Find(""); chosen {
		if _, err := os.Stat(home.Home(dir).StateFile()); err == nil {
			return fmt.Errorf("%s is the home of a service on this host; set WETDOCK_HOME to an empty directory, or unset it", dir)
		}
	}
	if err := a.User.CheckWritable(path); err != nil {
		return fmt.Errorf("cannot write the client's configuration: %w", err)
	}
	core, config, err := ConnectToHostCluster(kubeconfig)
	if err != nil {
		return err
	}
	if _, err := core.Namespaces().Get(ctx, installation.Namespace, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("wetdock is not installed at %s; see wetdock install --help", config.Host)
	}
	var secret *corev1.Secret
	if err := awaitStart(ctx, a, apierrors.IsNotFound, func() (err error) {
		secret, err = core.Secrets(installation.Namespace).Get(ctx, installation.OperatorSecret, metav1.GetOptions{})
		return err
	}); err != nil {
		return fmt.Errorf("read the operator's credentials at %s: %w", config.Host, err)
	}
	if err := a.User.Edit(path, func([]byte) ([]byte, error) { return secret.Data[v1.KubeconfigKey], nil }); err != nil {
		return err
	}
	c, err := a.Connect()
	if err != nil {
		return err
	}
	unanswered := func(err error) bool { _, is := errors.AsType[*client.NoServiceError](err); return is }
	if err := awaitStart(ctx, a, unanswered, func() error { _, err := c.Projects(ctx); return err }); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "Signed in as the operator of the installation at %s.\n", config.Host)
	return err
}

// ConnectToHostCluster returns a client of the cluster that an installation runs on.
func ConnectToHostCluster(kubeconfig string) (*typedcorev1.CoreV1Client, *rest.Config, error) {
	config, err := hostcluster.Config(installation.Options{Kubeconfig: kubeconfig})
	if err != nil {
		return nil, nil, err
	}
	config.Timeout = 30 * time.Second
	core, err := typedcorev1.NewForConfig(config)
	return core, config, err
}

// awaitStart repeats try for as long as its error is one that a starting installation causes, up to startTimeout.
func awaitStart(ctx context.Context, a *app.App, starting func(error) bool, try func() error) error {
	const hint = "wetdock doctor -n " + installation.Namespace + ", on the host cluster, says what holds it up"
	announce := sync.OnceFunc(func() { a.Report.Line("Waiting for the installation to start; " + hint) })
	return poll.Until(ctx, time.Second/2, startTimeout, func() error {
		err := try()
		if err == nil || !starting(err) {
			return poll.Final(err)
		}
		announce()
		return fmt.Errorf("%s; %s", err.Error(), hint)
	})
}
