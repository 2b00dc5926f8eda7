package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnswerNamesPodAndClient(t *testing.T) {
	var logged strings.Builder
	request, answer := httptest.NewRequest(http.MethodGet, "/a%0Ab", nil), httptest.NewRecorder()
	request.RemoteAddr = "192.0.2.7:4321"
	greet("web-1", log.New(&logged, "", 0))(answer, request)
	if got := answer.Body.String(); got != "Hello from web-1\nYour address is 192.0.2.7\n" {
		t.Errorf("answered %q", got)
	}
	if got := logged.String(); got != `GET "/a\nb" from 192.0.2.7`+"\n" {
		t.Errorf("logged %q", got)
	}
}
