package clusters

import (
	"net/http"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (h *handlers) versions(w http.ResponseWriter, r *http.Request) error {
	offered, err := h.Artifacts.Offered(r.Context())
	if err != nil {
		return err
	}
	answer := userapi.Versions{Items: []userapi.Version{}}
	for _, version := range offered {
		item := userapi.Version{Version: version}
		for _, channel := range v1.Channels() {
			if upgrade.Resolve(channel, offered) == version {
				item.Channels = append(item.Channels, string(channel))
			}
		}
		answer.Items = append(answer.Items, item)
	}
	return httpapi.Reply(w, answer)
}
