import java.io.FileInputStream;
import java.net.Socket;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import javax.net.ssl.*;

/** Shakes hands with each NAME:PORT on loopback, trusting SSL_CERT_FILE. */
class Handshake {
    public static void main(String[] servers) throws Exception {
        var roots = KeyStore.getInstance("PKCS12");
        roots.load(null, null);
        try (var bundle = new FileInputStream(System.getenv("SSL_CERT_FILE"))) {
            for (var root : CertificateFactory.getInstance("X.509").generateCertificates(bundle)) {
                roots.setCertificateEntry("root" + roots.size(), root);
            }
        }
        var trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(roots);
        var context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);

        for (var server : servers) {
            var name = server.split(":")[0];
            var port = Integer.parseInt(server.split(":")[1]);
            try (var socket = (SSLSocket) context.getSocketFactory().createSocket(new Socket("127.0.0.1", port), name, port, true)) {
                var parameters = socket.getSSLParameters();
                parameters.setEndpointIdentificationAlgorithm("HTTPS");
                socket.setSSLParameters(parameters);
                socket.startHandshake();
                System.out.println("trusted");
            } catch (SSLHandshakeException refusal) {
                System.out.println(refusal.getMessage());
            }
        }
    }
}
