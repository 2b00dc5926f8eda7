//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/wetdock/wetdock/test/browser"
)

const consoleOrigin = "https://" + frontDoor

// shopApp has a Service with a typo in its selector.
const shopApp = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "wetdock.local/hello:1", ports: [{containerPort: 8080}]}]}
---
apiVersion: v1
kind: Service
metadata: {name: storefront}
spec: {type: LoadBalancer, selector: {app: wbe}, ports: [{port: 80, targetPort: 8080}]}
`

// markupJob fails with markup in its Events.
const markupJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 0
  template:
    spec: {restartPolicy: Never, containers: [{name: migrate, image: "wetdock.local/hello:1", command: ["<img src=x onerror=alert(1)>"]}]}
`

// No step reloads a page to see a change: the page must update itself.
func TestConsoleInChromium(t *testing.T) {
	h := sharedHost(t)
	h.deleteAfter(t, "shop")
	b := browser.Start(t)

	link := h.Wetdock.Run(t, "console")
	b.OpenPastWarning(link)
	b.Await("#how", "This link signs you in")
	assertEqual(t, "the address that is left in the history", browser.Eval[string](b, "location.href"), consoleOrigin+"/sign-in")
	b.Inspect("sign-in")
	b.Press(kb.Enter)
	b.Await("#cluster-dev .badge", "Ready")

	b.Click(`a[href$="/new-cluster"]`)
	b.Type("#name", "<b>Shop</b>")
	b.Type("#nodes", "1"+kb.Enter)
	b.Await("#name-notes .error", "Name must be")
	assertEqual(t, "the focus, and what was typed",
		browser.Eval[[]string](b, `[document.activeElement.value, document.getElementById("nodes").value]`), []string{"<b>Shop</b>", "1"})
	b.Inspect("create")
	assertMatches(t, strings.Join(b.TakeConsoleErrors(), "\n"), `^error: Failed to load resource.* 422 [^\n]*/new-cluster$`)
	b.Type("#name", "shop"+kb.Enter)

	b.Await("#state", "Creating")
	b.Await("#progress li.good", "Accepted")
	b.Inspect("creating")
	b.Await("#state", "Ready")
	b.Await("#control", "1 of 1 connected")

	shop := h.Cluster(t, "shop")
	shop.WithInput(shopApp).Run(t, "apply", "-f", "-")
	const storefront = `[id="service-default.storefront"] `
	b.Await(storefront+".hop.bad:has(.cut)", "Pods")
	b.Await(storefront+".finding.bad", "SelectorMatchesNothing")
	b.Await(storefront+".remedy", "web")
	assertEqual(t, "the links that work", browser.Eval[int](b, `document.querySelectorAll(%q).length`, storefront+".link.good"), 2)
	b.Await("#plots svg", "")
	b.Inspect("broken")

	// An open menu and the focus survive an update of the page.
	b.Click("#more summary")
	shop.Run(t, "patch", "service", "storefront", "-p", "spec: {selector: {app: web}}")
	shop.WithInput(markupJob).Run(t, "apply", "-f", "-")
	b.Await("#findings", "<img src=x onerror=alert(1)>")
	b.Await(storefront+".badge", "Working")
	b.Await(storefront+".hop.good", "2 of 2 ready")
	assertEqual(t, "the focus is on the open menu", browser.Eval[bool](b, `document.activeElement.matches("#more[open] summary")`), true)
	b.Press(kb.Escape)
	b.Await("#more:not([open])", "")

	if *whole {
		resume := suspend(t, (&cluster{host: h, name: "shop", management: h.Management(t)}).pidOf(t, "agent"))
		b.Await("#control .hop.bad:has(.cut)", "Tunnel")
		b.Await("#control .finding.bad", "TunnelDown")
		b.Inspect("tunnel")
		resume()
		b.Await("#state", "Ready")
	}

	b.Click(`.tabs a[href$="/nodes"]`)
	b.Click("#join button")
	b.Await("#token code", "sudo wetdock node join")
	b.Inspect("nodes")
	const project = consoleOrigin + "/projects/default/"
	pages := map[string]string{"clusters": "clusters", "balancers": "load-balancers"}
	if *whole {
		for _, page := range []string{"connect", "backups", "logs", "operations/stop", "operations/upgrade", "operations/rotate"} {
			pages[strings.TrimPrefix(page, "operations/")] = "clusters/shop/" + page
		}
		pages["pools"], pages["operations"], pages["overview"] = "pools", "operations", "clusters/dev"
	}
	for name, path := range pages {
		b.Open(project + path)
		b.Inspect(name)
	}

	b.Open(project + "clusters/shop")
	if *whole {
		b.Click(`a[href$="#scale"]`)
		b.Type("#nodes", "2"+kb.Enter)
		b.Await("#progress li.busy", "Nodes")
		b.Await("#control", "2 of 2 ready")
		b.Await("#state", "Ready")
	}
	b.Click("#more summary")
	b.Click("#more a.danger")
	b.Type("#confirm", "shop")
	b.Inspect("delete")
	b.Click("#delete")
	b.Await("#deleted", "Cluster shop is deleted")
	assertFails(t, h.Wetdock.Try("cluster", "status", "shop"), "no cluster")

	b.Click(".person button")
	b.Await(".notice", "You are signed out")
}
