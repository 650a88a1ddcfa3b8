-- A hundred events, of ten million items whose frequency falls with their rank
INSERT INTO hits (url, country)
SELECT '/page/' || floor(power(1e7::float8, random())), floor(random() * 5)
FROM generate_series(1, 100);
