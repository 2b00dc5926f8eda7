// Package wire holds what wetdock's processes agree on: TLS names, identities, routes and messages. Agents of earlier
// releases use this protocol too, so it may only be extended.
//
// It may import base.
package wire
