// Package auditcmd implements wetdock audit.
package auditcmd

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// New returns the audit command.
func New(a *app.App) *cobra.Command {
	var q client.AuditQuery
	var f cliflag.Format
	cmd := &cobra.Command{
		Use: "audit [CLUSTER]", Short: "Show who did what, in a project or inside a cluster",
		Long:              "Show the project's part of the service's audit log or, given a cluster, the log of that cluster's own API. It is for the project's admins.",
		Example:           "  wetdock audit --project shop\n  wetdock audit staging --user ada@example.com --lines 1000",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				q.Cluster = strings.ToLower(args[0])
				if q.All {
					return clierr.Usagef("give CLUSTER or --all, not both")
				}
				if err := validate.Name("cluster", q.Cluster, validate.MaxClusterName); err != nil {
					return err
				}
			}
			c, err := a.Connect()
			if err != nil {
				return err
			}
			entries, err := c.Audit(cmd.Context(), q)
			switch {
			case err != nil:
				return err
			case f.JSON():
				return output.Items(a.Stdout, entries)
			case len(entries) == 0:
				a.Report.Line("The log has no such entries.")
				return nil
			}
			return output.Table(a.Stdout, auditRows(entries, q))
		},
	}
	cmd.Flags().IntVar(&q.Lines, "lines", userapi.DefaultAuditLines, "show the last `N` entries")
	cmd.Flags().StringVar(&q.User, "user", "", "show only those of this `USER`")
	cmd.Flags().BoolVar(&q.All, "all", false, "show the service's whole log, with sign-ins; for the operator")
	cmd.Flags().BoolVar(&q.IncludeSystem, "system", false, "also show the ServiceAccounts of kube-system, which Kubernetes' controllers use")
	f.AddTo(cmd)
	return cmd
}

func auditRows(entries []userapi.AuditEntry, q client.AuditQuery) [][]string {
	rows := [][]string{{"TIME", "USER", "VERB", "RESOURCE", "NAME", "CODE", "DETAIL"}}
	for _, e := range entries {
		if e.Namespace != "" && (q.All || q.Cluster != "") {
			e.Name = strings.TrimSuffix(e.Namespace+"/"+e.Name, "/")
		}
		if e.By != "" {
			e.Detail += " through " + e.By
		}
		if e.From != "" {
			e.Detail += " from " + e.From
		}
		rows = append(rows, []string{
			e.Time.Local().Format(time.DateTime), e.User, e.Verb, e.Resource, e.Name, strconv.Itoa(e.Code), e.Detail,
		})
	}
	return rows
}
