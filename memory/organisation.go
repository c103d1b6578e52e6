package memory

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// Cluster is a node of a scope's tree of topics. The leaves are its basins.
type Cluster struct {
	ID       uuid.UUID  `json:"id"`
	ParentID *uuid.UUID `json:"parent_id"` // nil for the root
	Scope    string     `json:"scope"`
	Label    string     `json:"label"`
	Leaf     bool       `json:"leaf"`
	Mass     int        `json:"mass"` // the memories beneath it
	Centroid []float32  `json:"centroid,omitempty"`
}

// Clusters returns every cluster of the scopes (DefaultScope if none), largest first, without their centroids.
func (c *Client) Clusters(ctx context.Context, scopes ...string) ([]Cluster, error) {
	return query(ctx, c, pgx.RowToStructByPos[Cluster],
		`SELECT id, parent_id, scope, label, is_leaf, mass, NULL::real[] FROM list_clusters($1)`, orDefault(scopes))
}

// Basins returns the largest leaves of the scopes (all if none) with their centroids, and whether the limit left any out.
func (c *Client) Basins(ctx context.Context, limit uint16, scopes ...string) (basins []Cluster, truncated bool, err error) {
	basins, err = query(ctx, c, pgx.RowToStructByPos[Cluster],
		`SELECT id, parent_id, scope, label, is_leaf, mass, centroid::real[] FROM list_clusters($1) WHERE is_leaf LIMIT $2::int + 1`,
		scopes, limit)
	if len(basins) > int(limit) {
		return basins[:limit], true, nil
	}
	return basins, false, err
}

// OrganisationStatus says how far some scopes are organised.
type OrganisationStatus struct {
	Memories      int     `json:"memories"`
	Organised     int     `json:"organised"`
	Lag           int     `json:"lag"`    // memories in no cluster yet
	Queued        int     `json:"queued"` // changes that await a pass
	Episodes      int     `json:"episodes"`
	Basins        int     `json:"basins"`
	AvgMass       float64 `json:"avg_mass"`
	Nodes         int     `json:"nodes"`
	Edges         int     `json:"edges"` // those of memory_edges, and the links to neighbors
	AvgDegree     float64 `json:"avg_degree"`
	HalfLifeDays  float64 `json:"half_life_days"`
	MedianAgeDays float64 `json:"median_age_days"`
}

// OrganisationStatus reports on the scopes together, or on all of them if none is given.
func (c *Client) OrganisationStatus(ctx context.Context, scopes ...string) (OrganisationStatus, error) {
	return value[OrganisationStatus](ctx, c, `SELECT to_jsonb(status) FROM organisation_status($1) AS status`, scopes)
}

// Pass is what one pass of maintenance did.
type Pass struct {
	Changes       int  `json:"changes"`
	Clustered     int  `json:"clustered"`
	Neighborhoods int  `json:"neighborhoods"`
	Episodic      int  `json:"episodic"`
	Labels        int  `json:"labels"`
	Expired       int  `json:"expired"`
	Promoted      int  `json:"promoted"`
	Reindexed     int  `json:"reindexed"`
	CachePruned   int  `json:"cache_pruned"`
	JobsPruned    int  `json:"jobs_pruned"`
	More          bool `json:"more"` // another pass would find work
}

// Maintain runs one bounded pass of maintenance. hexisd does so by itself.
func (c *Client) Maintain(ctx context.Context) (Pass, error) {
	return value[Pass](ctx, c, `SELECT run_subconscious_maintenance()`)
}

func orDefault(scopes []string) []string {
	if len(scopes) == 0 {
		return []string{DefaultScope}
	}
	return scopes
}
