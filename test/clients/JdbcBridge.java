import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;
import org.postgresql.PGConnection;

/**
 * Lets drivers.py make JDBC calls. A request is a line of URL-encoded words: a connection's name, a
 * verb and its arguments. The answer is a line for each row, and then "ok" or "error". A value is
 * a letter for its type, followed by its text.
 */
public final class JdbcBridge {
    private final Map<String, Connection> connections = new HashMap<>();

    private JdbcBridge() {
    }

    public static void main(String[] options) throws IOException {
        JdbcBridge bridge = new JdbcBridge();
        BufferedReader requests =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            String[] words = split(line);
            try {
                bridge.serve(words[0], words[1], Arrays.copyOfRange(words, 2, words.length));
                System.out.println("ok");
            } catch (SQLException error) {
                System.out.println(
                    "error " + error.getSQLState() + " " + encode(error.getMessage()));
            }
        }
    }

    private void serve(String name, String verb, String[] arguments)
            throws SQLException, IOException {
        Connection connection = connections.get(name);

        switch (verb) {
            case "open" -> connections.put(
                name, DriverManager.getConnection(arguments[0], arguments[1], arguments[2]));
            case "close" -> connections.remove(name).close();
            case "begin" -> connection.setAutoCommit(false);
            case "commit" -> connection.setAutoCommit(true);
            case "rollback" -> {
                connection.rollback();
                connection.setAutoCommit(true);
            }
            case "query", "batch" -> execute(connection, "batch".equals(verb), arguments);
            case "copy" -> connection.unwrap(PGConnection.class).getCopyAPI()
                .copyIn(arguments[0], new StringReader(arguments[1]));
            case "columns" -> print(
                connection.getMetaData().getColumns(null, "public", arguments[0], "%"));
            default -> throw new IllegalArgumentException(verb);
        }
    }

    /** After the statement comes a word for each set of parameters, itself made of words. */
    private static void execute(Connection connection, boolean isBatch, String[] arguments)
            throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(arguments[0])) {
            for (int set = 1; set < arguments.length; set++) {
                int position = 0;
                for (String value : split(arguments[set])) {
                    statement.setObject(++position, parse(value));
                }
                if (isBatch) {
                    statement.addBatch();
                }
            }
            if (isBatch) {
                statement.executeBatch();
                return;
            }
            // Inside a transaction, this reads through a cursor.
            statement.setFetchSize(2);
            if (statement.execute()) {
                print(statement.getResultSet());
            }
        }
    }

    private static Object parse(String value) {
        String text = value.substring(1);

        return switch (value.charAt(0)) {
            case 'n' -> null;
            case 'b' -> Boolean.valueOf(text);
            case 'i' -> Integer.valueOf(text);
            case 'f' -> Double.valueOf(text);
            case 't' -> OffsetDateTime.parse(text);
            case 'a' -> split(text);
            default -> text;
        };
    }

    private static void print(ResultSet rows) throws SQLException {
        while (rows.next()) {
            StringJoiner line = new StringJoiner(" ", "row ", "");
            for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                line.add(encode(describe(rows.getObject(column))));
            }
            System.out.println(line);
        }
    }

    private static String describe(Object value) {
        if (value instanceof Timestamp time) {
            return "t" + time.toInstant();
        }
        if (value instanceof Number) {
            return (value instanceof Double ? "f" : "i") + value;
        }
        return value == null ? "n" : (value instanceof Boolean ? "b" : "s") + value;
    }

    private static String[] split(String line) {
        return Arrays.stream(line.split(" ")).filter(word -> !word.isEmpty())
            .map(word -> URLDecoder.decode(word, StandardCharsets.UTF_8)).toArray(String[]::new);
    }

    private static String encode(String text) {
        return URLEncoder.encode(text, StandardCharsets.UTF_8);
    }
}
