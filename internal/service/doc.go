// Package service wires the controllers and the HTTPS endpoint together, and decides nothing itself. Its subpackages are the
// two platforms that it runs on (single and hosted), the endpoint, the console, and the upkeep of the service as a whole.
//
// It may import every subject but cli.
package service
