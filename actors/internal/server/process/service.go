// Package process fits a node into its operating system: the service manager
// that starts it, and the descriptors that it may open.
package process

import (
	"os"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/plugins/setting"
)

// Service is the node as its service manager sees it.
type Service struct {
	log        hclog.Logger
	daemonize  *setting.Bool
	supervised *setting.Enum
}

// NewService returns the keys at their defaults.
func NewService(log hclog.Logger) *Service {
	return &Service{log: log, daemonize: setting.NewBool(false), supervised: setting.NewEnum("no", "no", "systemd", "auto")}
}

// Keys declares the settings.
func (s *Service) Keys() []setting.Key {
	return []setting.Key{
		{Name: "daemonize", Value: s.daemonize, Immutable: true,
			Doc: "Go into the background once the ports are open, unless supervised. The log then needs a logfile."},
		{Name: "supervised", Value: s.supervised, Immutable: true,
			Doc: "With systemd or auto, the node tells systemd when it is ready, as a unit of Type=notify expects."},
	}
}

// Daemonizes reports whether the node is to run in the background.
func (s *Service) Daemonizes() bool { return s.daemonize.Get() && !s.isSupervised() }

func (s *Service) isSupervised() bool {
	return s.supervised.Get() != "no" && os.Getenv("NOTIFY_SOCKET") != ""
}

// Loading tells the service manager that the node reads its data.
func (s *Service) Loading() { s.notify("STATUS=Loading the data") }

// Ready tells it that the node serves.
func (s *Service) Ready() { s.notify("STATUS=Ready to accept connections\n" + daemon.SdNotifyReady) }

// Stopping tells it that the node is about to exit.
func (s *Service) Stopping() { s.notify(daemon.SdNotifyStopping) }

func (s *Service) notify(state string) {
	if !s.isSupervised() {
		return
	}
	if _, err := daemon.SdNotify(false, state); err != nil {
		s.log.Warn("cannot notify systemd", "error", err)
	}
}
