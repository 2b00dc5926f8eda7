package backupcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// maxSmallFile bounds a file of keys or certificates.
const maxSmallFile = 256 << 10

const storeHelp = `STORE is a directory on the service's host, or s3://BUCKET/PREFIX. The credentials for S3 are read from
AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.`

// storeFlags describe an S3-compatible server.
type storeFlags struct{ endpoint, region, ca string }

func (f *storeFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.endpoint, "endpoint", "", "the `URL` of an S3-compatible server (default: Amazon's)")
	cmd.Flags().StringVar(&f.region, "region", "", "the bucket's `REGION` (default: ask the server)")
	cmd.Flags().StringVar(&f.ca, "ca", "", "a `FILE` with the certificates of the server's private CA")
}

func resolveStore(ctx context.Context, a *app.App, location string, f storeFlags) (s userapi.BackupStore, err error) {
	s = userapi.BackupStore{Location: location, Endpoint: f.endpoint, Region: f.region}
	if strings.HasPrefix(strings.ToLower(location), "s3://") {
		if os.Getenv("AWS_SESSION_TOKEN") != "" {
			return s, errors.New("AWS_SESSION_TOKEN is set, and backups would fail once those temporary credentials expire; unset it, and give an access key that lasts")
		}
		s.AccessKey = strings.TrimSpace(os.Getenv("AWS_ACCESS_KEY_ID"))
		s.SecretKey = strings.TrimSpace(os.Getenv("AWS_SECRET_ACCESS_KEY"))
	}
	if f.ca != "" {
		s.CA, err = readSmallFile(ctx, a, f.ca)
	}
	return s, err
}

// readSmallFile reads a file, or standard input if path is "-".
func readSmallFile(ctx context.Context, a *app.App, path string) (text string, err error) {
	if path == "-" {
		text, err = a.ReadAllStdin(ctx, maxSmallFile)
	} else if f, failure := os.Open(path); failure != nil {
		return "", failure
	} else {
		defer f.Close()
		var data []byte
		data, err = io.ReadAll(io.LimitReader(f, maxSmallFile+1))
		text = string(data)
	}
	if err == nil && (len(text) > maxSmallFile || text == "") {
		err = fmt.Errorf("%s is empty, or larger than %d KiB; is it the right file?", path, maxSmallFile>>10)
	}
	return text, err
}

func newStoreCommand(a *app.App) *cobra.Command {
	var flags storeFlags
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:   "store [STORE|default]",
		Short: "Show or choose where backups are kept",
		Long: "Show or choose where new backups are kept. Earlier ones stay where they are. The default is a directory in the service's home.\n" +
			"A store is accepted only after a test file was written to it, read and deleted.\n\n" + storeHelp,
		Example: "  wetdock backup store /mnt/nas/wetdock\n  wetdock backup store s3://backups/wetdock --endpoint https://s3.example.com",
		RunE: func(cmd *cobra.Command, args []string) error {
			var change *userapi.BackupChange
			switch {
			case len(args) == 0 && flags != storeFlags{}:
				return clierr.Usagef("STORE is missing; write it like s3://BUCKET/PREFIX")
			case len(args) > 0 && args[0] == "":
				return clierr.Usagef("STORE is empty; for the directory in the home, write: default")
			case len(args) > 0:
				store, err := resolveStore(cmd.Context(), a, args[0], flags)
				if err != nil {
					return err
				}
				change = &userapi.BackupChange{Store: &store}
				if strings.EqualFold(args[0], "default") {
					store.Location = ""
				}
			}
			c, err := a.Connect()
			if err != nil {
				return err
			}
			settings, err := c.BackupSettings(cmd.Context(), change)
			if err != nil {
				return err
			} else if f.JSON() {
				return output.JSON(a.Stdout, settings)
			}
			_, err = fmt.Fprintln(a.Stdout,
				output.Printable("Backups go to "+strings.TrimSuffix(settings.Store.Location+" at "+settings.Store.Endpoint, " at ")))
			warnAboutHostLoss(cmd.Context(), a, c)
			return err
		},
	}
	flags.addTo(cmd)
	f.AddTo(cmd)
	return cmd
}
