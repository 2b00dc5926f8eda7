package endpoint

import (
	"net/http"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (s *Server) versions(w http.ResponseWriter, r *http.Request) error {
	if err := s.authorize(r, "list", "", ""); err != nil {
		return err
	}
	offered, err := s.Supply.Offered(r.Context())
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
	return reply(w, answer)
}
