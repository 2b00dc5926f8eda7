// Package controllers tests the service's controllers and its endpoint through the management API.
// The API servers are real. Everything that the service would start or change on a host is from package fake.
package controllers
