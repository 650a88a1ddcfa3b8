-- Draws the rates that the parts "copy", "baselines" and "ingest" measured, as an SVG document.

WITH rates AS (
    SELECT position, heading, label, get_median(part, label, 'events_per_s') AS rate,
        label ~ '^(topk|stored|sink)' AS is_ours
    FROM (SELECT part, label, min(position) AS position FROM metrics GROUP BY part, label) AS cases
    JOIN (VALUES ('copy', 'Binary COPY'), ('baselines', 'Text COPY'),
                 ('ingest', 'Batches of items')) AS headings (part, heading) USING (part)),
bars AS (
    SELECT *, 400 * rate / max(rate) OVER () AS width,
        20 + 22 * row_number() OVER (ORDER BY position) + 34 * dense_rank() OVER (ORDER BY first) AS y
    FROM (SELECT *, min(position) OVER (PARTITION BY heading) AS first FROM rates) AS grouped)
SELECT format(
    E'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 %s" font-family="sans-serif" font-size="13">\n'
    '<rect width="100%%" height="100%%" fill="white"/>\n'
    '<text x="12" y="24" font-size="15" font-weight="bold">Events a second, until they are visible '
    '(topk_window in blue)</text>\n%s\n</svg>',
    max(y) + 20,
    string_agg(
        CASE WHEN position = first
            THEN format(E'<text x="12" y="%s" font-weight="bold">%s</text>\n', y - 22, heading)
            ELSE '' END ||
        format('<text x="230" y="%s" text-anchor="end">%s</text>'
               '<rect x="240" y="%s" width="%s" height="16" fill="%s"/><text x="%s" y="%s">%sM</text>',
               y, label, y - 13, round(width), CASE WHEN is_ours THEN '#2563eb' ELSE '#9ca3af' END,
               246 + round(width), y, round(rate::numeric / 1e6, 2)),
        E'\n' ORDER BY y))
FROM bars;
