package main

import (
	"context"
	"net/http"

	"hexis/db"
	"hexis/heartbeat"
	"hexis/internal/agent"
	"hexis/internal/agent/compact"
	"hexis/internal/agent/learn"
	"hexis/internal/api"
	"hexis/internal/api/dashboard"
	"hexis/internal/api/mem0"
	"hexis/internal/api/proxy"
	"hexis/internal/channels"
	"hexis/internal/embed"
	"hexis/internal/embed/onnx"
	"hexis/internal/home"
	"hexis/internal/home/secrets"
	"hexis/internal/tools"
	"hexis/worker"
)

// roleSetups attach each role's routes and job handlers. Their context outlasts every job and request.
var roleSetups = map[string]func(ctx context.Context, d *daemon) error{
	"embed":       setUpEmbed,
	"maintenance": setUpMaintenance,
	"api":         setUpAPI,
	"heartbeat":   setUpHeartbeat,
}

func setUpEmbed(ctx context.Context, d *daemon) error {
	cache, err := home.Cache()
	if err != nil {
		return err
	}
	service := embed.New(embed.Config{
		Brains: d.brains, Secrets: secrets.Open(d.home), Cache: cache, Log: d.log,
		Runtime: embed.Runtime{OpenFile: func(path string) (embed.Network, error) { return onnx.Open(path) }, LoadGraph: onnx.LoadGraph},
	})
	context.AfterFunc(ctx, service.Close)
	go service.Warm(ctx)

	d.handlers = append(d.handlers, service.Handlers()...)
	d.server.ReportEmbedder(func(ctx context.Context, brain string) (any, bool) {
		status := service.Status(ctx, brain)
		return status, status.State == embed.Ready || status.State == embed.Off
	})
	d.server.Handle(api.EmbedRoute, func(w http.ResponseWriter, r *http.Request) error {
		var call embed.Call
		if err := api.ReadJSON(r, &call); err != nil {
			return err
		}
		answer, err := service.Embed(r.Context(), call)
		if err != nil {
			return err
		}
		return api.WriteJSON(w, http.StatusOK, answer)
	})
	return nil
}

func setUpMaintenance(_ context.Context, d *daemon) error {
	d.handlers = append(d.handlers, worker.Maintenance(), learn.Handler(d.gate), d.backups.Daily())
	d.handlers = append(d.handlers, compact.Handlers(d.gate)...)
	return nil
}

func setUpAPI(_ context.Context, d *daemon) error {
	registry := tools.BuiltIn()
	d.server.HandleSetup(d.gate)
	d.server.HandleChat(d.newChat())
	d.server.HandleTools(registry, d.gate)
	d.server.HandleMCP(registry, d.gate)
	d.server.HandleMemories()
	d.server.HandleThreads()
	d.server.HandleDocuments()
	proxy.Handle(d.server, d.gate)
	mem0.Handle(d.server)
	return dashboard.Mount(d.server, d.brains)
}

// newChat returns the chat that answers over HTTP and on channels.
func (d *daemon) newChat() *agent.Chat {
	return &agent.Chat{Gate: d.gate, Tools: tools.BuiltIn(), Services: d.services, OwnerTools: d.toolbox.Extend}
}

func setUpHeartbeat(ctx context.Context, d *daemon) error {
	service := heartbeat.New(heartbeat.Config{Brains: d.brains, Gate: d.gate, Broker: d.broker, Tools: d.heartbeatTools,
		Services: d.services, Log: d.log})
	d.handlers = append(d.handlers, service.Handlers()...)
	go service.ReadInboxes(ctx)

	platforms := &channels.Service{Home: d.home, Brains: d.brains, Chat: d.newChat(), Log: d.log}
	d.handlers = append(d.handlers, platforms.Handler(heartbeat.Role))
	d.tasks.Go(func() { platforms.Run(ctx) })
	return nil
}

// heartbeatTools only logs a tool that fails to load, so that a beat can go on with the others.
func (d *daemon) heartbeatTools(ctx context.Context, brain db.Querier) (*tools.Registry, error) {
	registry, err := d.toolbox.Extend(ctx, brain, tools.BuiltIn())
	if err != nil {
		d.log.Warn("the heartbeat lacks some tools", "error", err)
	}
	return registry, nil
}
