import java.net.URI;
import java.net.http.*;

class WithJava {
    public static void main(String[] args) throws Exception {
        post(System.getenv("ACHROMAT_BASE_URL") + "/api/v1/recall", """
            {"domain":"fintech","tool":"dispatch_wire","task_description":"Pay a supplier by wire","arguments":{"amount":1}}""");
        post(System.getenv("AIGENT_BASE_URL") + "/v0/tablet/next", "{}");
    }

    static void post(String url, String body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(url)).header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(body)).build();
        System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
