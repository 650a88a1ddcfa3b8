# A worker has no client whose SCRAM keys postgres_fdw could pass on, so that option is refused.
use strict;
use warnings;

use Test::More;
use PostgreSQL::Test::Utils qw(slurp_file);
use TopkCluster qw(run_sql);
use TopkTest qw(start_node wait_until run_or_die write_file);

plan skip_all => 'use_scram_passthrough needs PostgreSQL 18'
  if (run_or_die('pg_config', '--version') =~ /(\d+)/)[0] < 18;

my $node = start_node('scram');
my ($host, $port) = ($node->host, $node->port);

run_sql($node, qq{
	CREATE ROLE ann LOGIN PASSWORD 'password';
	CREATE DATABASE remote;
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER n FOREIGN DATA WRAPPER postgres_fdw
		OPTIONS (host '$host', port '$port', dbname 'remote', use_scram_passthrough 'true');
	GRANT USAGE ON FOREIGN SERVER n TO ann;
	GRANT CREATE ON DATABASE postgres TO ann;
	CREATE USER MAPPING FOR ann SERVER n OPTIONS (user 'ann')});
$node->safe_psql('remote', q{
	CREATE EXTENSION topk_window;
	CREATE TABLE hits (url text);
	ALTER TABLE hits OWNER TO ann;
	SELECT topk_create('s', 'hits', 'url', NULL, refresh_every => '100ms');
	INSERT INTO hits VALUES ('a')});

my $hba_file = $node->data_dir . '/pg_hba.conf';
write_file($hba_file, "local all ann scram-sha-256\n" . slurp_file($hba_file));
$node->restart;

sub federate_as_ann
{
	local $ENV{PGPASSWORD} = 'password';
	return ($node->psql('postgres', q{SELECT topk_federate('s', '{n}')}, extra_params => [qw(-U ann)]))[2];
}

my $refusal = qr/ERROR: +server "n" uses use_scram_passthrough.*HINT: .*password/s;
like(federate_as_ann(), $refusal, 'the option of the server is refused');

run_sql($node, q{
	ALTER SERVER n OPTIONS (SET use_scram_passthrough 'false');
	ALTER USER MAPPING FOR ann SERVER n OPTIONS (ADD use_scram_passthrough 'true')});
like(federate_as_ann(), $refusal, 'and so is that of the user mapping');

run_sql($node, q{ALTER USER MAPPING FOR ann SERVER n OPTIONS (ADD password 'password')});
is(federate_as_ann(), '', 'it is accepted beside a password');
$node->safe_psql('remote', q{INSERT INTO hits VALUES ('b')});
wait_until($node, 'SELECT state, events FROM topk_streams', 'live|2', 'with which the worker connects');

done_testing();
