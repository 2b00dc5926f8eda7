package rpc

import "testing"

func TestArgumentsStayInTheirPlaceInThePath(t *testing.T) {
	req, err := NewRequest(t.Context(), "https://door", "DELETE /v1/projects/{project}/clusters/{cluster}/tokens/{id}",
		nil, "a/b", "c?d", "e#f")
	if err != nil {
		t.Fatal(err)
	}
	if got := req.Method + " " + req.URL.RequestURI(); got != "DELETE /v1/projects/a%2Fb/clusters/c%3Fd/tokens/e%23f" {
		t.Error(got)
	}
}
