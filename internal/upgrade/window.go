package upgrade

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A host may lack the zones, and a container does.
)

// DefaultWindow is the window of a cluster that names none.
const DefaultWindow = "02:00-06:00"

const minutesPerDay = 24 * 60

// Window is when an upgrade may begin, on some days of each week.
type Window struct {
	days     [7]bool // by time.Weekday; true for the days on which it opens
	from, to int     // minutes since that day's midnight; to may lie in the next day
	zone     *time.Location
}

var windowPattern = regexp.MustCompile(`^(?:([A-Za-z,\s-]*[A-Za-z])\s+)?(\d{1,2}):(\d\d)\s*-\s*(\d{1,2}):(\d\d)(?:\s+([\w/+-]+))?$`)

// ParseWindow reads "[DAYS] HH:MM-HH:MM [ZONE]".
func ParseWindow(text string) (Window, error) {
	w, err := parseWindow(strings.ReplaceAll(cmp.Or(strings.TrimSpace(text), DefaultWindow), "–", "-"))
	if err != nil {
		return w, fmt.Errorf(`the window %.80q cannot be read: %w; write it like "Sat,Sun 02:00-06:00" or "Mon-Fri 22:00-04:00 Europe/Berlin"`,
			text, err)
	}
	return w, nil
}

func parseWindow(text string) (w Window, err error) {
	m := windowPattern.FindStringSubmatch(text)
	if m == nil {
		return w, errors.New("it is not [DAYS] HH:MM-HH:MM [ZONE]")
	}
	var errFrom, errTo error
	w.from, errFrom = minutes(m[2], m[3])
	w.to, errTo = minutes(m[4], m[5])
	if err := cmp.Or(errFrom, errTo); err != nil {
		return w, err
	}
	if w.from == w.to || w.from == minutesPerDay {
		return w, errors.New("it is never open (a whole day is 00:00-24:00)")
	}
	if w.to < w.from {
		w.to += minutesPerDay
	}
	w.days, err = parseDays(cmp.Or(m[1], "daily"))
	if err != nil {
		return w, err
	}
	w.zone = time.UTC
	if m[6] != "" && !strings.EqualFold(m[6], "UTC") {
		w.zone, err = time.LoadLocation(m[6])
		if err != nil || w.zone == time.Local {
			return w, fmt.Errorf("there is no time zone %q", m[6])
		}
	}
	return w, nil
}

func minutes(hours, mins string) (int, error) {
	h, _ := strconv.Atoi(hours) // The pattern matches only digits.
	m, _ := strconv.Atoi(mins)
	if m > 59 || h*60+m > minutesPerDay {
		return 0, fmt.Errorf("%s:%s is no time of day", hours, mins)
	}
	return h*60 + m, nil
}

func parseDays(text string) (days [7]bool, _ error) {
	if strings.EqualFold(text, "daily") {
		text = "Sun-Sat"
	}
	for part := range strings.SplitSeq(text, ",") {
		first, last, _ := strings.Cut(part, "-")
		day, errFirst := parseDay(first)
		end, errLast := parseDay(cmp.Or(last, first))
		if err := cmp.Or(errFirst, errLast); err != nil {
			return days, err
		}
		for days[day] = true; day != end; days[day] = true {
			day = (day + 1) % 7
		}
	}
	return days, nil
}

func parseDay(text string) (time.Weekday, error) {
	text = strings.TrimSpace(text)
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(text) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(text)) {
			return day, nil
		}
	}
	return 0, fmt.Errorf("%q is no day", text)
}

// Next returns t if the window is open then, and else when it next opens.
func (w Window) Next(t time.Time) time.Time {
	year, month, today := t.In(w.zone).Date()
	for day := today - 1; ; day++ {
		at := func(minutes int) time.Time { return time.Date(year, month, day, 0, minutes, 0, 0, w.zone) }
		// A daylight saving change can skip a day's window entirely.
		if opens, closes := at(w.from), at(w.to); w.days[at(minutesPerDay/2).Weekday()] && t.Before(closes) && opens.Before(closes) {
			if t.Before(opens) {
				return opens
			}
			return t
		}
	}
}
