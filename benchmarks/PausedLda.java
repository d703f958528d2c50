import cc.mallet.topics.ParallelTopicModel;
import cc.mallet.types.*;
import java.io.*;
import java.util.Scanner;
import java.util.logging.Level;

/**
 * MALLET's own trainer, made to wait between sweeps for mallet.py: `PausedLda FOLDER WORDS TOPICS THREADS SEED`.
 * On each pause it prints a line. It then reads a number of sweeps to make, or 0 to write its topics.
 */
public class PausedLda extends ParallelTopicModel {
    private final Scanner orders = new Scanner(System.in);
    private final File folder;
    private int sweepsLeft = -1;

    PausedLda(File folder, int topics) {
        super(topics, 0.1 * topics, DEFAULT_BETA);
        this.folder = folder;
    }

    /** The trainer calls this before every sweep, when all its threads are at rest. */
    @Override
    public String displayTopWords(int words, boolean newLines) {
        if (--sweepsLeft == 0) awaitOrder();
        return "";
    }

    private void awaitOrder() {
        while (true) {
            System.out.println("paused");
            if (!orders.hasNextInt()) System.exit(0);
            sweepsLeft = orders.nextInt();
            if (sweepsLeft > 0) return;
            writeTopics();
        }
    }

    private void writeTopics() {
        File file = new File(folder, "topics");
        try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(file)))) {
            for (int[] packed : typeTopicCounts) {
                int[] counts = new int[numTopics];
                for (int entry : packed) counts[entry & topicMask] += entry >> topicBits;
                for (int count : counts) out.writeFloat((float) (count + beta));
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private InstanceList readDocuments(int words) {
        Alphabet vocabulary = new Alphabet();
        for (int word = 0; word < words; word++) vocabulary.lookupIndex(String.valueOf(word));
        InstanceList documents = new InstanceList(vocabulary, null);
        File file = new File(folder, "documents");
        try (DataInputStream in = new DataInputStream(new BufferedInputStream(new FileInputStream(file)))) {
            while (in.available() > 0) {
                int[] tokens = new int[in.readInt()];
                for (int at = 0; at < tokens.length; at++) tokens[at] = in.readInt();
                documents.add(new Instance(new FeatureSequence(vocabulary, tokens), null, null, null));
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return documents;
    }

    public static void main(String[] args) {
        PausedLda model = new PausedLda(new File(args[0]), Integer.parseInt(args[2]));
        InstanceList documents = model.readDocuments(Integer.parseInt(args[1]));
        logger.setLevel(Level.WARNING);
        model.printLogLikelihood = false;
        model.setNumThreads(Integer.parseInt(args[3]));
        model.setRandomSeed(Integer.parseInt(args[4]));
        model.setNumIterations(Integer.MAX_VALUE);
        model.setOptimizeInterval(10);
        model.setBurninPeriod(20);
        model.setTopicDisplay(1, 0);
        model.awaitOrder();
        model.sweepsLeft++; // for the call that precedes the first sweep
        model.addInstances(documents);
        try {
            model.estimate();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
