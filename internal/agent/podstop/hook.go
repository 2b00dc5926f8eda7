package podstop

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/wetdock/wetdock/internal/base/pause"
)

// hookClient checks no certificate and uses no proxy, like the kubelet's.
var hookClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// runHook keeps the hook's output and URL out of its error, since they may hold secrets.
func (p pod) runHook(ctx context.Context, c *cri.Container, hook corev1.LifecycleHandler) error {
	ctx, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	switch {
	case hook.Exec != nil:
		result, err := p.runtime.ExecSync(ctx, &cri.ExecSyncRequest{ContainerId: c.GetId(), Cmd: hook.Exec.Command})
		if err == nil && result.GetExitCode() != 0 {
			err = fmt.Errorf("its command ended with %d", result.GetExitCode())
		}
		return err
	case hook.Sleep != nil:
		pause.For(ctx, time.Duration(hook.Sleep.Seconds)*time.Second)
	case hook.HTTPGet != nil:
		status, err := p.runtime.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: p.sandbox.GetId()})
		if err != nil {
			return err
		}
		var ports []corev1.ContainerPort
		_ = json.Unmarshal([]byte(c.GetAnnotations()[portsAnnotation]), &ports) // A container may declare none.
		// A pod in the node's own network has no address.
		req, err := hookRequest(ctx, hook.HTTPGet, cmp.Or(status.GetStatus().GetNetwork().GetIp(), "127.0.0.1"), ports)
		if err != nil {
			return err
		}
		resp, err := hookClient.Do(req)
		if err != nil {
			return errors.Unwrap(err)
		}
		return resp.Body.Close()
	}
	return nil
}

func hookRequest(ctx context.Context, get *corev1.HTTPGetAction, podIP string, ports []corev1.ContainerPort) (*http.Request, error) {
	port := get.Port.IntValue()
	if i := slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name != "" && p.Name == get.Port.StrVal }); i >= 0 {
		port = int(ports[i].ContainerPort)
	}
	if port == 0 {
		return nil, fmt.Errorf("the container has no port %q", get.Port.StrVal)
	}
	target, err := url.Parse(get.Path)
	if err != nil {
		target = &url.URL{Path: get.Path}
	}
	target.Scheme = cmp.Or(strings.ToLower(string(get.Scheme)), "http")
	target.Host = net.JoinHostPort(cmp.Or(get.Host, podIP), strconv.Itoa(port))
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	for _, header := range get.HTTPHeaders {
		req.Header.Add(header.Name, header.Value)
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return req, nil
}
