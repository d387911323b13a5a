import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.postgresql.PGConnection;
import org.postgresql.replication.PGReplicationStream;

/**
 * Copies the inserts into `orders` from a test_decoding slot to another database.
 *
 * <p>Arguments: the source's URL, the destination's URL, the slot, and what it confirms. That is `all` that it has
 * received, or as Debezium does by default, only the changes of its `own` table.
 */
public class SlotConsumer {
    static final Pattern INSERT = Pattern.compile("table public.orders: INSERT: id\\[.*\\]:(\\S+) written_at\\[.*\\]:(\\S+)");

    public static void main(String[] args) throws Exception {
        Connection source = DriverManager.getConnection(
                args[0] + "&replication=database&assumeMinServerVersion=10&preferQueryMode=simple");
        PreparedStatement insert = DriverManager.getConnection(args[1]).prepareStatement("INSERT INTO orders VALUES (?, ?)");
        boolean confirmsAll = args[3].equals("all");
        PGReplicationStream stream = source.unwrap(PGConnection.class).getReplicationAPI().replicationStream().logical()
                .withSlotName(args[2])
                .withSlotOption("skip-empty-xacts", true)
                .withStatusInterval(10, TimeUnit.SECONDS)
                .start();

        while (true) {
            ByteBuffer message = stream.readPending();
            Matcher row = INSERT.matcher(message == null ? "" : StandardCharsets.UTF_8.decode(message));
            boolean isOwn = row.matches();
            if (isOwn) {
                insert.setLong(1, Long.parseLong(row.group(1)));
                insert.setDouble(2, Double.parseDouble(row.group(2)));
                insert.execute();
            }
            if (isOwn || confirmsAll) {
                stream.setFlushedLSN(stream.getLastReceiveLSN());
                stream.setAppliedLSN(stream.getLastReceiveLSN());
            }
            if (message == null) {
                Thread.sleep(200);
            }
        }
    }
}
