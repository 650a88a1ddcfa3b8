# The install and upgrade scripts depend neither on objects that a database owner has created in the
# target schema, nor on the session's defaults for new objects.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use TopkRelease qw(get_current_version);
use TopkTest qw(start_node write_file);

my $node = start_node('environment', conf => 'max_locks_per_transaction = 256');
my $script_directory = $node->config_data('--sharedir') . '/extension';
my $current          = get_current_version();
my $install          = 'CREATE EXTENSION topk_window';
my $install_1_0_0    = "$install VERSION '1.0.0'";
my $update           = 'ALTER EXTENSION topk_window UPDATE';

$node->safe_psql('postgres', 'CREATE ROLE database_owner LOGIN; CREATE ROLE app; CREATE ROLE backup');

sub create_database
{
	my ($database, $sql) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database OWNER database_owner");
	return $node->safe_psql($database, $sql);
}

sub query_catalog
{
	my ($database, $sql) = @_;
	return $node->safe_psql($database, "SET search_path = pg_catalog; $sql");
}

# The distinct configurations of the private tables, other than the one that pg_dump reads
my $table_configurations = q{
	SELECT DISTINCT amname, c.relrowsecurity AND c.oid <> ALL (extconfig) AS is_hidden,
		ARRAY(SELECT unnest(c.reloptions) ORDER BY 1),
		ARRAY(SELECT grantee::regrole FROM aclexplode(c.relacl) WHERE grantee <> c.relowner),
		ARRAY(SELECT attname FROM pg_attribute
			WHERE attrelid = c.oid AND atttypid = 'bytea'::regtype AND attstorage <> 'e')
	FROM pg_class c JOIN pg_am ON pg_am.oid = relam JOIN pg_extension ON extname = 'topk_window'
	WHERE relnamespace = 'topk_internal'::regnamespace AND relkind = 'r' AND relname <> 'dump'};
my $toast_configurations = q{
	SELECT DISTINCT amname, ARRAY(SELECT unnest(t.reloptions) ORDER BY 1)
	FROM pg_class c JOIN pg_class t ON t.oid = c.reltoastrelid JOIN pg_am ON pg_am.oid = t.relam
	WHERE c.relnamespace = 'topk_internal'::regnamespace};
my $autovacuum = 'autovacuum_vacuum_cost_delay=0,autovacuum_vacuum_scale_factor=0.05';

sub assert_tables_configured
{
	my ($database, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my %configurations =
	  map { s/fillfactor=\d+,//r => 1 } split /\n/, query_catalog($database, $table_configurations);

	is_deeply(
		[ keys %configurations ],
		[
			    "heap|t|{autovacuum_analyze_threshold=2147483647,$autovacuum,"
			  . 'toast_tuple_target=8160,vacuum_truncate=false}|{}|{}'
		],
		"$name: private tables");
	return is(query_catalog($database, $toast_configurations),
		"heap|{$autovacuum,vacuum_truncate=false}", "$name: TOAST tables");
}

subtest 'shadow objects in the target schema' => sub {
	my $script = join "\n", map { slurp_file($_) } "$script_directory/topk_window--$current.sql",
	  glob 'upgrade/*.sql';
	my $script_path = PostgreSQL::Test::Utils::tempdir() . '/scripts.sql';
	my $dependencies = q{
		SELECT pg_describe_object(classid, objid, objsubid) FROM pg_depend
		WHERE (refclassid, refobjid) IN (SELECT * FROM shadow_objects)
			AND (classid, objid) NOT IN (SELECT * FROM shadow_objects) AND deptype = 'n'};
	my $shadow_objects = q{
		WITH shadow_objects AS (
			SELECT classid, objid FROM pg_shdepend JOIN pg_database d ON d.oid = dbid
			WHERE refobjid = 'database_owner'::regrole AND deptype = 'o' AND datname = current_database())};

	write_file($script_path, $script);
	create_database('shadowed', "GRANT CREATE ON SCHEMA public TO database_owner; $install_1_0_0");
	$node->safe_psql(
		'shadowed',
		"\\set script `cat '$script_path'`\n" . slurp_file('test/upgrade/shadow_objects.sql'),
		extra_params => [ '-U', 'database_owner' ]);
	cmp_ok(query_catalog('shadowed', "$shadow_objects SELECT count(*) FROM shadow_objects"),
		'>', 4000, 'the database owner has created them');

	for ([ update => $update ], [ install => $install ])
	{
		my ($name, $command) = @$_;

		is($node->safe_psql('shadowed', "BEGIN; $command; SHOW search_path; COMMIT"),
			'"$user", public', "$name: calls none of them, and restores search_path");
		is(query_catalog('shadowed', "$shadow_objects $dependencies"),
			'', "$name: stores no reference to them");
		assert_tables_configured('shadowed', $name);
		$node->safe_psql('shadowed', 'DROP EXTENSION topk_window');
	}

	# With the overloads present, 1.0.0 fails before it resolves an operator.
	my $drop_overloads = q{
		SELECT format('DROP FUNCTION %s', oid::regprocedure) FROM pg_proc
		WHERE starts_with(proname::text, 'topk') OR starts_with(proname::text, 'cms') \gexec};

	query_catalog('shadowed', $drop_overloads);
	like(($node->psql('shadowed', $install_1_0_0))[2],
		qr/a shadow object was called/, 'the test detects the script of 1.0.0');
};

subtest 'an operator that made 1.0.0 skip the configuration of its tables' => sub {
	create_database(
		'skipped', qq{
		CREATE FUNCTION return_false(oid, regnamespace) RETURNS boolean RETURN false;
		CREATE OPERATOR = (LEFTARG = oid, RIGHTARG = regnamespace, FUNCTION = return_false);
		ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO app;
		$install_1_0_0});
	like(query_catalog('skipped', $table_configurations),
		qr/^heap\|f\|\{\}\|\{app\}\|\{chunk\}$/m, '1.0.0 leaves them readable and unconfigured');
	$node->safe_psql('skipped', $update);
	assert_tables_configured('skipped', 'update');
};

subtest 'defaults for new objects' => sub {
	my $tablespace_directory = $node->basedir . '/tablespace';

	mkdir $tablespace_directory or die "$tablespace_directory: $!";
	create_database(
		'defaults', qq{
		CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
		CREATE TABLESPACE bulk LOCATION '$tablespace_directory';
		ALTER DATABASE defaults SET default_table_access_method = other_heap;
		ALTER DATABASE defaults SET default_tablespace = bulk;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app, PUBLIC;
		ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app, PUBLIC;
		ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC});

	for ([ install => $install ], [ update => "$install_1_0_0; $update" ])
	{
		my ($name, $command) = @$_;

		$node->safe_psql('defaults', $command);
		assert_tables_configured('defaults', $name);
		is( $node->safe_psql(
				'defaults', q{
				SELECT DISTINCT tablespace FROM pg_tables WHERE schemaname = 'topk_internal'}),
			'bulk',
			"$name: private tables are in the tablespace that the administrator chose");
		is($node->safe_psql('defaults', q{SELECT has_schema_privilege('app', 'topk_internal', 'CREATE')}),
			'f', "$name: no other role can create objects in topk_internal");
		is( $node->safe_psql(
				'defaults', q{
				GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO app;
				GRANT CREATE ON TABLESPACE bulk TO app;
				CREATE SCHEMA topk_test;
				SET ROLE app;
				CREATE TABLE topk_test.hits (url text);
				SELECT topk_create('pages', 'topk_test.hits', 'url', NULL, refresh_every => NULL);
				INSERT INTO topk_test.hits VALUES ('/'), ('/');
				SELECT topk_refresh('pages');
				SELECT count FROM topk('pages', 'all');
				SELECT count FROM topk_items((SELECT topk_from(url) + topk_from(url) FROM topk_test.hits))}
			) =~ s/^\n+//r,
			"2\n4",
			"$name: EXECUTE on the public functions is sufficient");
		$node->safe_psql('defaults', 'DROP SCHEMA topk_test CASCADE; DROP EXTENSION topk_window');
	}
};

subtest 'the update keeps data and the settings of an administrator' => sub {
	my $queue = q{SELECT md5(string_agg(chunk, '' ORDER BY id)) FROM topk_internal.queue};

	$node->safe_psql(
		'defaults', qq{
		$install_1_0_0;
		INSERT INTO topk_internal.queue (stream, xid, id, events, chunk)
		SELECT 1, 1, id, 1, repeat(md5(id::text), 1000)::bytea FROM generate_series(1, 3) id;
		ALTER TABLE topk_internal.queue
			SET (autovacuum_vacuum_scale_factor = 0.5, toast.autovacuum_vacuum_cost_delay = 7);
		GRANT SELECT ON topk_internal.queue TO backup});
	my $expected_digest = $node->safe_psql('defaults', $queue);

	$node->safe_psql('defaults', "$update; DROP ACCESS METHOD other_heap");
	is($node->safe_psql('defaults', $queue), $expected_digest, 'rows of a converted table');
	is( $node->safe_psql(
			'defaults', q{
			SELECT 'autovacuum_vacuum_scale_factor=0.5' = ANY (c.reloptions),
				'autovacuum_vacuum_cost_delay=7' = ANY (t.reloptions),
				has_table_privilege('backup', c.oid, 'SELECT')
			FROM pg_class c JOIN pg_class t ON t.oid = c.reltoastrelid
			WHERE c.oid = 'topk_internal.queue'::regclass}),
		't|t|t',
		'storage parameters and an explicit grant');
};

done_testing();
