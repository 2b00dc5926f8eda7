package signin

import (
	"fmt"
	"time"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// TokenVariable is the environment variable from which wetdock login reads its token.
const TokenVariable = "WETDOCK_TOKEN"

// MaxTokenInput bounds the bytes that are read from standard input for a token.
const MaxTokenInput = 16 << 10

// PrintToken prints a token and a note. The note is a format string that receives the token's expiry time.
func PrintToken(a *app.App, t userapi.TokenInfo, f cliflag.Format, note string) error {
	for _, warning := range t.Warnings {
		a.Report.Warn(warning)
	}
	if f.JSON() {
		return output.JSON(a.SecretStdout(), t)
	}
	_, err := fmt.Fprintln(a.SecretStdout(), output.Printable(t.Token))
	a.Report.Linef(note, t.Expires.Local().Format(time.DateTime+" MST"))
	return err
}
