//go:build linux

package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// prober keeps one connection for all its probes, to spare a starting API server the handshakes.
type prober struct {
	credentials credentials
	transport   *http.Transport
}

func (p *prober) probe(ctx context.Context, c *Config) error {
	old := p.credentials.config
	if err := p.credentials.load(c.APIProbe.CA, c.APIProbe.Cert, c.APIProbe.Key); err != nil {
		return err
	}
	if p.credentials.config != old {
		p.close()
		p.transport = &http.Transport{TLSClientConfig: p.credentials.config.Clone(), TLSHandshakeTimeout: probeTimeout}
		p.transport.TLSClientConfig.ServerName = "localhost"
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+c.APIServer+"/readyz", nil)
	if err != nil {
		return err
	}
	resp, err := p.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10)
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%w %s", errStarting, resp.Status)
	}
	return nil
}

func (p *prober) close() {
	if p.transport != nil {
		p.transport.CloseIdleConnections()
	}
}
