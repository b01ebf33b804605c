import ca.pfv.spmf.algorithmmanager.AlgorithmManager;
import ca.pfv.spmf.gui.CommandProcessor;
import ca.pfv.spmf.gui.Main;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.Scanner;

/** Runs SPMF once for each tab-separated line of input, in one JVM, and prints the seconds it took. */
public class SpmfDriver {
    public static void main(String[] algorithms) throws Exception {
        PrintStream answers = System.out;
        System.setOut(new PrintStream(OutputStream.nullOutputStream()));
        if (algorithms.length > 0) {
            answers.println(Main.SPMF_VERSION);
            for (String name : algorithms) {
                if (AlgorithmManager.getInstance().getDescriptionOfAlgorithm(name) != null) {
                    answers.println(name);
                }
            }
            return;
        }
        Scanner jobs = new Scanner(System.in);
        while (jobs.hasNextLine()) {
            String[] job = jobs.nextLine().split("\t");
            long start = System.nanoTime();
            CommandProcessor.runAlgorithm(job[0], job[1], job[2], Arrays.copyOfRange(job, 3, job.length));
            answers.println((System.nanoTime() - start) / 1e9);
        }
    }
}
