import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Kafka's own client, driven through stdin. Its argument is a broker's address. Each command gets one line in answer,
 * which is `ok` or a value, and an error ends the program.
 *
 * <pre>
 * topic NAME NODE...                        Creates a topic, with one partition on each of those nodes.
 * configure TOPIC KEY VALUE                 Changes a topic's setting.
 * move TOPIC PARTITION NODE                 Moves a partition to another node, and waits until it is there.
 * write TOPIC PARTITION COUNT [STAMP_MS]    Appends records. It answers with the first one's stamp.
 * value TEXT                                Sets what the records of later writes hold.
 * begin, commit, abort                      Puts the writes between them in a transaction.
 * start|end TOPIC PARTITION                 Gives the partition's first offset, or the one after its last.
 * set GROUP TOPIC PARTITION OFFSET          Commits an offset without joining the group.
 * consume GROUP TOPIC,... classic|consumer  Joins the group by that protocol, and from then on reads and commits.
 * leave                                     Leaves the group.
 * consumed                                  Gives the number of records that it has read and committed.
 * </pre>
 */
public class Client {
    final String broker;
    final Admin admin;
    final KafkaProducer<String, String> plain;
    KafkaProducer<String, String> transactional;
    boolean isInTransaction;
    String value = "an order";
    Thread member;
    volatile boolean isLeaving;
    volatile long consumed;

    Client(String broker) {
        this.broker = broker;
        admin = Admin.create(Map.of("bootstrap.servers", broker));
        plain = producer(Map.of());
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        Client client = new Client(args[0]);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(client.answer(line.split(" ")));
        }
        System.exit(0);
    }

    Object answer(String[] words) throws Exception {
        switch (words[0]) {
            case "topic" -> createTopic(words[1], Arrays.copyOfRange(words, 2, words.length));
            case "configure" -> configure(words[1], new ConfigEntry(words[2], words[3]));
            case "move" -> move(partition(words[1], words[2]), Integer.parseInt(words[3]));
            case "write" -> {
                Long stamp = words.length > 4 ? Long.valueOf(words[4]) : null;
                return write(partition(words[1], words[2]), Integer.parseInt(words[3]), stamp);
            }
            case "value" -> value = words[1];
            case "begin" -> begin();
            case "commit" -> end(transactional::commitTransaction);
            case "abort" -> end(transactional::abortTransaction);
            case "start", "end" -> {
                OffsetSpec which = words[0].equals("start") ? OffsetSpec.earliest() : OffsetSpec.latest();
                TopicPartition partition = partition(words[1], words[2]);
                return admin.listOffsets(Map.of(partition, which)).all().get().get(partition).offset();
            }
            case "set" -> {
                var offsets = Map.of(partition(words[2], words[3]), new OffsetAndMetadata(Long.parseLong(words[4])));
                admin.alterConsumerGroupOffsets(words[1], offsets).all().get();
            }
            case "consume" -> {
                isLeaving = false;
                member = new Thread(() -> consume(words[1], words[2], words[3]));
                member.start();
            }
            case "leave" -> {
                isLeaving = true;
                member.join();
            }
            case "consumed" -> {
                return consumed;
            }
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        }
        return "ok";
    }

    static TopicPartition partition(String topic, String index) {
        return new TopicPartition(topic, Integer.parseInt(index));
    }

    KafkaProducer<String, String> producer(Map<String, Object> more) {
        Map<String, Object> settings = new HashMap<>(more);
        settings.putAll(Map.of("bootstrap.servers", broker, "compression.type", "zstd"));
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    void createTopic(String name, String[] nodes) throws Exception {
        Map<Integer, List<Integer>> replicas = new HashMap<>();
        for (String node : nodes) {
            replicas.put(replicas.size(), List.of(Integer.valueOf(node)));
        }
        admin.createTopics(List.of(new NewTopic(name, replicas))).all().get();
    }

    void configure(String topic, ConfigEntry setting) throws Exception {
        var change = new AlterConfigOp(setting, AlterConfigOp.OpType.SET);
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
    }

    void move(TopicPartition partition, int node) throws Exception {
        var target = Optional.of(new NewPartitionReassignment(List.of(node)));
        admin.alterPartitionReassignments(Map.of(partition, target)).all().get();
        while (!admin.listPartitionReassignments().reassignments().get().isEmpty()) {
            Thread.sleep(100);
        }
    }

    long write(TopicPartition to, int count, Long stamp) throws Exception {
        KafkaProducer<String, String> producer = isInTransaction ? transactional : plain;
        List<Future<RecordMetadata>> receipts = new ArrayList<>();
        for (int number = 0; number < count; number++) {
            receipts.add(producer.send(new ProducerRecord<>(to.topic(), to.partition(), stamp, null, value)));
        }
        for (Future<RecordMetadata> receipt : receipts) {
            receipt.get();
        }
        return receipts.get(0).get().timestamp();
    }

    void begin() {
        if (transactional == null) {
            transactional = producer(Map.of("transactional.id", "client", "transaction.timeout.ms", 900_000));
            transactional.initTransactions();
        }
        transactional.beginTransaction();
        isInTransaction = true;
    }

    void end(Runnable ending) {
        ending.run();
        isInTransaction = false;
    }

    /** It commits the offset after its last record, as applications do, and so comes to rest before a marker. */
    void consume(String group, String topics, String protocol) {
        Map<String, Object> settings = new HashMap<>(Map.of(
                "bootstrap.servers", broker,
                "group.id", group,
                "group.protocol", protocol,
                "isolation.level", "read_committed",
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false));
        if (protocol.equals("classic")) {
            // It stays a member while it is frozen. In the new protocol, that is the broker's setting.
            settings.put("session.timeout.ms", 600_000);
        }
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topics.split(",")));
        while (!isLeaving) {
            var records = consumer.poll(Duration.ofSeconds(1));
            Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
            for (var it : records) {
                // Some clients commit the leader's epoch and some do not, so each protocol stands for one kind.
                Optional<Integer> epoch = protocol.equals("classic") ? Optional.empty() : it.leaderEpoch();
                offsets.put(new TopicPartition(it.topic(), it.partition()), new OffsetAndMetadata(it.offset() + 1, epoch, ""));
            }
            if (!offsets.isEmpty()) {
                consumer.commitSync(offsets, Duration.ofMinutes(10));
                consumed += records.count();
            }
        }
        consumer.close();
    }
}
