from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from api.problems import problem_response
from foundation.errors import METHOD_NOT_ALLOWED, Refusal
from reconciliation import webhooks


@csrf_exempt
def webhook(request: HttpRequest, tenant: str, tool: str) -> HttpResponse:
    try:
        if request.method != "POST":
            raise Refusal(METHOD_NOT_ALLOWED, "A webhook is a POST.")
        account = request.GET.get("account", "")
        reply = webhooks.receive(tenant, tool, request.headers, request.body, account)
    except Refusal as refusal:
        return problem_response(refusal)
    return JsonResponse(reply, safe=False)
