-- Creates objects in schema public with the names of built-in objects, as a database owner can.
-- Name resolution prefers them wherever their argument types match better than a built-in's.  Each
-- raises an error when it is called.  The variable "script" holds the text of the scripts to check.
SET search_path = pg_catalog;

CREATE TEMP TABLE identifiers AS
SELECT DISTINCT lower(match[1]) AS name, match[2] = '(' AS is_call
FROM regexp_matches(:'script', '(\w+)(\(?)', 'g') match;

CREATE TEMP TABLE argument_types AS
SELECT type, type = ANY ('{regclass,name,text}'::regtype[]) AS is_common
FROM unnest('{oid,regclass,regnamespace,regtype,regrole,regproc,regprocedure,name,text,varchar,
	\"char\",smallint,integer,bigint,text[],oid[],aclitem[]}'::regtype[]) type;

CREATE TEMP VIEW signatures (types, is_common) AS
SELECT ARRAY[type], true FROM argument_types
UNION ALL
SELECT ARRAY[a.type, b.type], a.is_common AND b.is_common FROM argument_types a, argument_types b
UNION ALL
SELECT ARRAY[a.type, b.type, c.type], true FROM argument_types a, argument_types b, argument_types c
WHERE a.is_common AND b.is_common AND c.is_common;

CREATE FUNCTION pg_temp.create_function(name text, types regtype[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE FUNCTION public.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L',
		name, array_to_string(types, ', '), 'BEGIN RAISE ''a shadow object was called''; END');
END
$$;

DO $$
DECLARE
	object record;
BEGIN
	-- Built-in functions that the scripts call
	PERFORM pg_temp.create_function(name, types) FROM identifiers, signatures
	WHERE is_call AND is_common
		AND name IN (SELECT proname FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace);

	-- Overloads of the extension's functions, which make a name without a signature ambiguous
	PERFORM pg_temp.create_function(name, '{point}') FROM identifiers
	WHERE is_call AND name ~ '^(topk|cms)';

	PERFORM pg_temp.create_function('operator_function', types) FROM signatures
	WHERE cardinality(types) = 2;
	FOR object IN
		SELECT name, types FROM unnest('{=,<>,<,<=,>,>=,||,+,-,~,~~,@>,&&}'::text[]) name, signatures
		WHERE cardinality(types) = 2
	LOOP
		EXECUTE format(
			'CREATE OPERATOR public.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = public.operator_function)',
			object.name, object.types[1], object.types[2]);
	END LOOP;

	-- Built-in types and catalogs that the scripts name
	FOR object IN
		SELECT DISTINCT name FROM identifiers JOIN pg_type ON typname = name
		WHERE typnamespace = 'pg_catalog'::regnamespace
	LOOP
		EXECUTE format('CREATE TYPE public.%I AS ()', object.name);
	END LOOP;
END
$$;
