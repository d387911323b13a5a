import static java.util.stream.Collectors.toList;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.hadoop.conf.Configuration;
import org.apache.hudi.client.HoodieJavaWriteClient;
import org.apache.hudi.client.common.HoodieJavaEngineContext;
import org.apache.hudi.common.engine.EngineType;
import org.apache.hudi.common.model.DefaultHoodieRecordPayload;
import org.apache.hudi.common.model.HoodieAvroRecord;
import org.apache.hudi.common.model.HoodieKey;
import org.apache.hudi.common.model.HoodieRecord;
import org.apache.hudi.common.table.HoodieTableMetaClient;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.config.HoodieWriteConfig;
import org.apache.hudi.storage.StorageConfiguration;
import org.apache.hudi.storage.hadoop.HadoopStorageConfiguration;

/**
 * Hudi's own writer, of release 0.15 or 1.0, driven through stdin. Its argument is a merge-on-read table's folder.
 *
 * <pre>
 * upsert FIRST COUNT    Writes the orders with those numbers, and leaves the write inflight.
 * delete FIRST COUNT    Deletes them in the same way.
 * compact               Compacts the log files, and leaves that inflight.
 * commit                Completes what is inflight.
 * </pre>
 *
 * <p>Each answer is the truth about what is committed, as JSON. It comes from a journal of the commands, which is kept
 * beside the table, and not from Hudi.
 */
public class Writer {
    static final Schema ORDER = SchemaBuilder.record("order").fields()
            .requiredString("id").requiredString("region").requiredLong("placed_at").endRecord();
    static final Properties SETTINGS = new Properties();

    final HoodieJavaWriteClient<DefaultHoodieRecordPayload> client;
    final Path journal;
    Runnable commit;
    String inflight;

    Writer(String table) throws Exception {
        SETTINGS.load(new StringReader("""
                hoodie.table.name=orders
                hoodie.table.type=MERGE_ON_READ
                hoodie.table.recordkey.fields=id
                hoodie.table.partition.fields=region
                hoodie.table.precombine.field=placed_at
                hoodie.archivelog.folder=archived
                hoodie.payload.ordering.field=placed_at
                hoodie.payload.event.time.field=placed_at
                hoodie.compaction.payload.class=org.apache.hudi.common.model.DefaultHoodieRecordPayload
                hoodie.index.type=SIMPLE
                hoodie.parquet.small.file.limit=0
                hoodie.auto.commit=false
                hoodie.embed.timeline.server=false
                hoodie.metadata.enable=false
                hoodie.compact.inline.max.delta.commits=1
                hoodie.cleaner.commits.retained=2
                hoodie.keep.min.commits=4
                hoodie.keep.max.commits=5
                hoodie.commits.archival.batch=1
                """));
        StorageConfiguration<Configuration> storage = new HadoopStorageConfiguration(new Configuration());
        if (!Files.exists(Path.of(table))) {
            create(table, storage);
        }
        var config = HoodieWriteConfig.newBuilder().withEngineType(EngineType.JAVA).withProperties(SETTINGS);
        config.withPath(table).withSchema(ORDER.toString());
        client = new HoodieJavaWriteClient<>(new HoodieJavaEngineContext(storage), config.build());
        journal = Path.of(table + ".journal");
        Files.write(journal, List.of(), StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    public static void main(String[] args) throws Exception {
        // Hudi's libraries print warnings there.
        PrintStream answers = System.out;
        System.setOut(System.err);
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        Writer writer = new Writer(args[0]);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            writer.obey(line);
            answers.println(writer.truth());
        }
        System.exit(0);
    }

    /** The builder has another name and type in each release. */
    static void create(String table, StorageConfiguration<?> storage) throws Exception {
        Method newBuilder = Arrays.stream(HoodieTableMetaClient.class.getMethods())
                .filter(method -> Set.of("withPropertyBuilder", "newTableBuilder").contains(method.getName()))
                .findAny().orElseThrow();
        Object builder = newBuilder.invoke(null);
        builder.getClass().getMethod("fromProperties", Properties.class).invoke(builder, SETTINGS);
        builder.getClass().getMethod("initTable", StorageConfiguration.class, String.class).invoke(builder, storage, table);
    }

    void obey(String command) throws Exception {
        switch (command.split(" ")[0]) {
            case "upsert" -> write(numbers(command).mapToObj(Writer::order).collect(toList()));
            // The Java client's own `delete` rewrites base files without their logs.
            case "delete" -> write(numbers(command).mapToObj(Writer::deletion).collect(toList()));
            case "compact" -> {
                String instant = client.scheduleCompaction(Option.empty()).get();
                var metadata = client.compact(instant).getCommitMetadata().get();
                commit = () -> client.commitCompaction(instant, metadata, Option.empty());
            }
            case "commit" -> {
                commit.run();
                Files.write(journal, List.of(inflight), StandardOpenOption.APPEND);
            }
            default -> throw new IllegalArgumentException("unknown command " + command);
        }
        inflight = command;
    }

    void write(List<HoodieRecord<DefaultHoodieRecordPayload>> records) {
        String instant = client.startCommit();
        var statuses = client.upsert(records, instant);
        commit = () -> client.commit(instant, statuses);
    }

    static IntStream numbers(String command) {
        String[] words = command.split(" ");
        int first = Integer.parseInt(words[1]);
        return IntStream.range(first, first + Integer.parseInt(words[2]));
    }

    static HoodieKey key(int number) {
        return new HoodieKey("order-" + number, number % 2 == 0 ? "east" : "west");
    }

    /** Each was placed an hour before it is written. */
    static HoodieRecord<DefaultHoodieRecordPayload> order(int number) {
        HoodieKey key = key(number);
        long placedAt = System.currentTimeMillis() - 3_600_000;
        var fields = new GenericRecordBuilder(ORDER)
                .set("id", key.getRecordKey()).set("region", key.getPartitionPath()).set("placed_at", placedAt);
        var payload = new DefaultHoodieRecordPayload(fields.build(), placedAt);
        try {
            // A payload learns its event time when it is first read, and the Java client asks for the time before that.
            payload.getInsertValue(ORDER, SETTINGS);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return new HoodieAvroRecord<>(key, payload);
    }

    static HoodieRecord<DefaultHoodieRecordPayload> deletion(int number) {
        return new HoodieAvroRecord<>(key(number), new DefaultHoodieRecordPayload(Option.empty()));
    }

    String truth() throws Exception {
        Set<Integer> live = new HashSet<>();
        long commits = 0, inserts = 0, updates = 0, deletes = 0;
        for (String command : Files.readAllLines(journal)) {
            if (command.startsWith("upsert")) {
                long added = numbers(command).filter(live::add).count();
                inserts += added;
                updates += numbers(command).count() - added;
                commits++;
            } else if (command.startsWith("delete")) {
                deletes += numbers(command).filter(live::remove).count();
                commits++;
            }
        }
        return "{\"commits\": %d, \"inserts\": %d, \"updates\": %d, \"deletes\": %d}".formatted(commits, inserts, updates, deletes);
    }
}
