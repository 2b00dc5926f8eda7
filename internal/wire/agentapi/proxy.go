package agentapi

import "os"

// ProxyEnvironment returns the variables that a long-running process must inherit to use the same HTTP proxy.
func ProxyEnvironment() map[string]string {
	env := map[string]string{}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"} {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	return env
}
