//go:build linux

package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/wetdock/wetdock/internal/service/console/history"
)

// These are in SVG user units. The style sheet stretches the plot.
const plotWidth, plotHeight = 300.0, 60.0

type point struct {
	at    time.Time
	value float64 // negative where nothing was measured
}

// plot is one series, as SVG paths. Line is empty if there is nothing to draw yet.
type plot struct {
	Title, Latest, Peak, Span string
	Line, Area                string
}

func plotsOf(samples []history.Sample, hasBalancer bool, now time.Time) []plot {
	var trips []point
	for _, s := range samples {
		trips = append(trips, point{s.At, s.RoundTrip})
	}
	perSecond := func(value float64) string { return size(int64(value)) + "/s" }
	plots := []plot{
		draw("Tunnel round trip", trips, now, func(value float64) string { return latency(time.Duration(value * float64(time.Second))) }),
		draw("Tunnel traffic", rates(samples, func(s history.Sample) float64 { return s.TunnelBytes }), now, perSecond),
	}
	if hasBalancer {
		plots = append(plots,
			draw("Load balancer traffic", rates(samples, func(s history.Sample) float64 { return s.BalancerBytes }), now, perSecond))
	}
	return plots
}

// rates converts a counter into its rate of change. A step in which the counter was reset has no value.
func rates(samples []history.Sample, counter func(history.Sample) float64) (points []point) {
	for i := 1; i < len(samples); i++ {
		p, before, after := point{samples[i].At, -1}, counter(samples[i-1]), counter(samples[i])
		if before >= 0 && after >= before {
			p.value = (after - before) / samples[i].At.Sub(samples[i-1].At).Seconds()
		}
		points = append(points, p)
	}
	return points
}

// draw scales from zero to the peak, and leaves gaps open.
func draw(title string, points []point, now time.Time, format func(float64) string) plot {
	p := plot{Title: title, Latest: "–"}
	first := slices.IndexFunc(points, func(p point) bool { return p.value >= 0 })
	if first < 0 {
		return p
	}
	points = points[first:]
	end := points[len(points)-1]
	peak := 0.0
	if now.Sub(end.at) > 3*history.Interval {
		end = point{now, -1}
	}
	if end.value >= 0 {
		p.Latest = format(end.value)
	}
	for _, point := range points {
		peak = max(peak, point.value)
	}
	p.Peak, p.Span = format(peak), duration.ShortHumanDuration(end.at.Sub(points[0].at))
	for _, run := range runs(points) {
		var xs, xys []string
		for _, point := range run {
			x := fmt.Sprintf("%.1f", plotWidth*point.at.Sub(points[0].at).Seconds()/end.at.Sub(points[0].at).Seconds())
			xs = append(xs, x)
			xys = append(xys, fmt.Sprintf("%s,%.1f", x, plotHeight-1-0.85*plotHeight*point.value/max(peak, 1e-9)))
		}
		line := "M" + strings.Join(xys, " ")
		p.Line += line
		p.Area += fmt.Sprintf("%s %s,%v %s,%[3]vZ", line, xs[len(xs)-1], plotHeight, xs[0])
	}
	return p
}

// runs splits points at their gaps, and drops isolated points.
func runs(points []point) (all [][]point) {
	var run []point
	for i, p := range points {
		if p.value < 0 || i > 0 && p.at.Sub(points[i-1].at) > 3*history.Interval {
			all, run = append(all, run), nil
		}
		if p.value >= 0 {
			run = append(run, p)
		}
	}
	return slices.DeleteFunc(append(all, run), func(run []point) bool { return len(run) < 2 })
}
