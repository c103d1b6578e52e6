-- The dashboard's mind map, a branch at a time.
--
-- A cluster's size includes superseded memories, which stay in the tree. The map counts and shows only the current ones.

-- How many current memories are beneath a cluster. For a large one it goes by p_current_share, which is the scope's.
CREATE OR REPLACE FUNCTION hexis.topic_size(p_cluster hexis.clusters, p_filter hexis.recall_filter, p_current_share float) RETURNS int
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_cluster.size >= hexis.dashboard_sample_size() THEN
        RETURN greatest(1, round(p_cluster.size * p_current_share));
    END IF;
    RETURN (
        WITH RECURSIVE beneath (key) AS (
            SELECT p_cluster.key UNION ALL SELECT c.key FROM beneath, LATERAL (SELECT key FROM hexis.clusters WHERE parent_key = beneath.key OFFSET 0) AS c
        )
        SELECT count(*) FROM hexis.cluster_members AS member
        WHERE member.cluster_key = ANY (ARRAY(TABLE beneath))
          AND (SELECT hexis.is_eligible(m, p_filter) FROM hexis.memories AS m WHERE m.key = member.memory_key));
END $$;

CREATE OR REPLACE FUNCTION hexis.topic_card(p_cluster hexis.clusters, p_filter hexis.recall_filter, p_current_share float) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'id', p_cluster.id, 'label', hexis.cluster_label(p_cluster.key), 'is_leaf', p_cluster.height = 0,
        'size', hexis.topic_size(p_cluster, p_filter, p_current_share),
        'is_estimate', p_cluster.size >= hexis.dashboard_sample_size() AND p_current_share < 1)
$$;

-- The current memories nearest to the centre of a cluster's largest leaf.
CREATE OR REPLACE FUNCTION hexis.typical_memories(p_cluster hexis.clusters, p_filter hexis.recall_filter, p_limit int) RETURNS SETOF jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    WHILE p_cluster.height > 0 LOOP
        SELECT * INTO p_cluster FROM hexis.clusters WHERE parent_key = p_cluster.key ORDER BY size DESC, key LIMIT 1;
    END LOOP;
    RETURN QUERY
    SELECT (SELECT hexis.memory_card(m) FROM hexis.memories AS m WHERE m.key = member.memory_key)
    FROM hexis.cluster_members AS member
    WHERE member.cluster_key = p_cluster.key
      AND (SELECT hexis.is_eligible(m, p_filter) FROM hexis.memories AS m WHERE m.key = member.memory_key)
    ORDER BY inner_product(member.embedding::vector, p_cluster.total) DESC
    LIMIT p_limit;
END $$;

-- A topic, by default the scope's root, with its children and its memories: all of a leaf's current ones, or one for each child.
-- It is null while the scope's tree holds nothing current.
CREATE OR REPLACE FUNCTION hexis.dashboard_topic(p_scope text, p_id uuid) RETURNS jsonb
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    v_filter hexis.recall_filter := hexis.make_filter(ARRAY[p_scope]);
    v_topic  hexis.clusters;
    v_share  float;
    v_card   jsonb;
BEGIN
    IF p_id IS NULL THEN
        SELECT * INTO v_topic FROM hexis.clusters WHERE scope = p_scope AND parent_key IS NULL AND size > 0;
        IF NOT FOUND THEN
            RETURN 'null';
        END IF;
    ELSE
        SELECT * INTO v_topic FROM hexis.clusters WHERE id = p_id;
        IF v_topic.scope IS DISTINCT FROM p_scope THEN
            PERFORM hexis.fail('not_found', 'that topic is not on the map', 'Topics merge and split as memories come and go. Open the map again.');
        END IF;
    END IF;

    IF v_topic.size >= hexis.dashboard_sample_size() THEN
        v_share := (SELECT avg(is_current::int) FROM hexis.dashboard_sample(p_scope) WHERE is_organisable);
    END IF;
    v_card := hexis.topic_card(v_topic, v_filter, v_share);
    IF p_id IS NULL AND v_card -> 'size' = '0' THEN
        RETURN 'null';
    END IF;
    RETURN v_card || jsonb_build_object(
        'trail', hexis.topic_trail(v_topic.key),
        'children', ARRAY(
            SELECT card FROM hexis.clusters AS c, LATERAL (SELECT hexis.topic_card(c, v_filter, v_share) OFFSET 0) AS child (card)
            WHERE parent_key = v_topic.key AND card -> 'size' > '0'
            ORDER BY card -> 'size' DESC, key),
        'memories', ARRAY(
            SELECT card
            FROM (SELECT c AS cluster FROM hexis.clusters AS c WHERE parent_key = v_topic.key UNION ALL SELECT v_topic WHERE v_topic.height = 0) AS part,
                 hexis.typical_memories(cluster, v_filter, CASE v_topic.height WHEN 0 THEN 100 ELSE 1 END) WITH ORDINALITY AS typical (card, place)
            ORDER BY (cluster).size DESC, (cluster).key, place));
END $$;
