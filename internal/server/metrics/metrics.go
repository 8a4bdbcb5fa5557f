// Package metrics keeps the server's Prometheus series. No label holds a name or a value from a request, so
// their number is bounded.
package metrics

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lanceql/lanceql/lance"
)

// Sources are read at each scrape.
type Sources struct {
	Version       string
	Cache         func() lance.CacheStats
	ReservedBytes func() int64
	Queued        func() int64
}

// Metrics is safe for concurrent use.
type Metrics struct {
	registry                                   *prometheus.Registry
	requests, served, storeReads, storeReadSum *prometheus.CounterVec
	inFlight                                   *prometheus.GaugeVec
	latency, batches                           *prometheus.HistogramVec
}

// New registers every series in a registry of its own.
func New(s Sources) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("lanceql_", registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}

	add.NewGauge(prometheus.GaugeOpts{
		Name: "build_info", Help: "Always 1; the label is the release.", ConstLabels: prometheus.Labels{"version": s.Version},
	}).Set(1)
	add.NewCounterFunc(prometheus.CounterOpts{Name: "cache_hits_total", Help: "Look-ups that the reader's cache answered."},
		func() float64 { return float64(s.Cache().Hits) })
	add.NewCounterFunc(prometheus.CounterOpts{Name: "cache_misses_total", Help: "Look-ups that the reader's cache could not answer."},
		func() float64 { return float64(s.Cache().Misses) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "cache_bytes", Help: "Bytes in the reader's cache."},
		func() float64 { return float64(s.Cache().Bytes) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "reserved_memory_bytes", Help: "Memory that running requests have reserved."},
		func() float64 { return float64(s.ReservedBytes()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "queued_requests", Help: "Requests that are waiting for a turn or for memory."},
		func() float64 { return float64(s.Queued()) })

	return &Metrics{
		registry:     registry,
		requests:     counter("http_requests_total", "Requests answered.", "route", "status"),
		served:       counter("http_response_bytes_total", "Bytes of response bodies, after compression.", "route"),
		storeReads:   counter("store_reads_total", "Reads that went to a disk or a bucket.", "route"),
		storeReadSum: counter("store_read_bytes_total", "Bytes read from a disk or a bucket.", "route"),
		inFlight: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "http_requests_in_flight", Help: "Requests being answered, and open subscriptions.",
		}, []string{"route"}),
		latency: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "http_request_duration_seconds", Help: "Time to the last byte of the response.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
		}, []string{"route"}),
		batches: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dataloader_batch_size", Help: "Keys in one dataloader batch.", Buckets: prometheus.ExponentialBuckets(1, 4, 8),
		}, []string{"loader"}),
	}
}

// Handler serves the series.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Batch records one dataloader batch.
func (m *Metrics) Batch(loader string, keys int) {
	m.batches.WithLabelValues(loader).Observe(float64(keys))
}

// Route holds one route's series, so that a request looks up as few as it can.
type Route struct {
	name                             string
	requests                         *prometheus.CounterVec
	served, storeReads, storeReadSum prometheus.Counter
	inFlight                         prometheus.Gauge
	latency                          prometheus.Observer
}

// Route returns the series labelled with name.
func (m *Metrics) Route(name string) *Route {
	return &Route{
		name: name, requests: m.requests,
		served:       m.served.WithLabelValues(name),
		storeReads:   m.storeReads.WithLabelValues(name),
		storeReadSum: m.storeReadSum.WithLabelValues(name),
		inFlight:     m.inFlight.WithLabelValues(name),
		latency:      m.latency.WithLabelValues(name),
	}
}

// Begin records a request's start. End must follow.
func (r *Route) Begin() { r.inFlight.Inc() }

// End records a request's outcome.
func (r *Route) End(status int, bytes int64, took time.Duration) {
	r.inFlight.Dec()
	r.requests.WithLabelValues(r.name, strconv.Itoa(status)).Inc()
	r.served.Add(float64(bytes))
	r.latency.Observe(took.Seconds())
}

// Read records reads from storage.
func (r *Route) Read(reads, bytes int64) {
	r.storeReads.Add(float64(reads))
	r.storeReadSum.Add(float64(max(bytes, 0)))
}
