// Command hello is the program in the image wetdock.local/hello. It prints a
// greeting or, given "serve", answers HTTP with its pod's name and the client's address.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const address = ":8080"

func main() {
	pod, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	switch args := os.Args[1:]; {
	case len(args) == 0:
		fmt.Printf("Hello from %s\n", pod)
	case len(args) == 1 && args[0] == "serve":
		if err := serve(pod); err != nil {
			log.Fatal(err)
		}
	default:
		fmt.Fprintln(os.Stderr, "usage: hello [serve]")
		os.Exit(2)
	}
}

// Kubernetes tells a pod to stop before it has turned clients away from it. So a pod that has clients
// serves on until none has come for quiet, though no longer than maxLinger.
const (
	quiet     = 1500 * time.Millisecond
	maxLinger = 10 * time.Second
)

// serve answers until it is told to stop and its clients have left, then gives open requests a second to finish.
func serve(pod string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	l, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	logger := log.New(os.Stdout, "", log.LstdFlags)
	logger.Printf("%s is serving on %s", pod, address)
	var lastClient atomic.Int64
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.UserAgent(), "kube-probe/") {
			lastClient.Store(time.Now().UnixNano())
		}
		greet(pod, logger)(w, r)
	})}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	for told := time.Now(); time.Since(time.Unix(0, lastClient.Load())) < quiet && time.Since(told) < maxLinger; {
		time.Sleep(50 * time.Millisecond)
	}
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

func greet(pod string, logger *log.Logger) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		logger.Printf("%s %q from %s", r.Method, r.URL.Path, client)
		fmt.Fprintf(w, "Hello from %s\nYour address is %s\n", pod, client)
	}
}
