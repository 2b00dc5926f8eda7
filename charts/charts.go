// Package charts holds the Helm chart, from whose templates wetdock install also renders its manifests.
package charts

import "embed"

// Wetdock has the chart's default values, and the templates that use no Helm function except toJson and quote.
//
//go:embed wetdock/values.yaml wetdock/templates/_parts.tpl wetdock/templates/[a-z]*.yaml
var Wetdock embed.FS
